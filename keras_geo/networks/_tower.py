"""The layers that read one geometry: scaling, local layers, a linear path and a head."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras

from keras_geo._checks import check_size
from keras_geo.geometry import Geometry, Layout
from keras_geo.layers.preprocessing import Standardize
from keras_geo.networks._blocks import Blocks
from keras_geo.networks._data import TrainingData
from keras_geo.networks._edges import pool_patches
from keras_geo.networks._heads import Brake, Heads
from keras_geo.networks._inputs import placed, pooled_axes, scaled_by_batches, scaled_by_table
from keras_geo.networks._plan import (
    is_outline,
    plan_channels,
    plan_halvings,
    plan_levels,
    plan_sharing,
    sliding_axes,
    widened,
)
from keras_geo.preprocessing import Features, Steps

Tensor = Any

_DROPOUT = 0.1


class Design(NamedTuple):
    """`build_model`'s options. Those that are "auto" follow from each tower's geometry."""

    depth: int
    channels: int | Sequence[int] | str
    share_weights: bool | Sequence[bool] | str
    pooling: str | None
    pool_size: int | str
    head: str
    plain: bool
    augment: bool
    filters: Geometry | None
    membership: str
    linear_path: bool | str
    activation: Any
    batch_norm: bool | str
    dropout: float | str
    seed: int | None


class Tower:
    """Plans the layers for columns of one layout, and refuses them if they are too many.

    Args:
        layout: How the columns sit on the geometry.
        design: The options.
        units: The number of scores for each row, or with a per-feature head for each feature.
        classifies: Whether they are logits.

    Attributes:
        has_linear_path: Whether a linear map of the features is added to the scores.
        reads_nodes: Whether that reads the first level's nodes instead of the columns.
    """

    def __init__(self, layout: Layout, design: Design, units: int, *, classifies: bool) -> None:
        nodes, bank, plain, head = layout.geometry, design.filters, design.plain, design.head
        self.layout, self._design, self._units = layout, design, units
        self._per_feature = per_feature = head == "per_feature"
        shared = plan_sharing(nodes, design.share_weights, plain=plain, per_feature=per_feature)
        self._shared, self._outline = shared, is_outline(nodes, shared)
        if head == "auto":
            head = "levels" if not plain else "average" if self._outline else "flatten"
        if design.linear_path != "auto":
            self.has_linear_path = bool(design.linear_path)
        elif plain:
            self.has_linear_path = head != "average" and (bank is not None or not nodes.is_lattice)
        else:
            self.has_linear_path = per_feature or (head != "average" and not self._outline)
        has_means = design.membership == "mean" and nodes.membership is not None and not plain
        self.reads_nodes = bank is not None or has_means
        kind, norm = {"filtered": bank is not None, "plain": plain}, design.batch_norm
        dropout = design.dropout
        self._blocks = Blocks(
            # Weights are not shared between filters: which way an edge runs matters.
            shared if bank is None else (*shared, False),
            activation=design.activation,
            pooling=design.pooling,
            batch_norm=head == "average" and plain if norm == "auto" else bool(norm),
            dropout=_DROPOUT * (per_feature and not plain) if dropout == "auto" else dropout,
            seed=design.seed,
            **kind,
        )
        self._head, self.heads = head, Heads(self._blocks, units, classifies=classifies)

        widths = plan_channels(design.channels, design.depth, nodes.num_nodes, shared, **kind)
        self._axes = axes = sliding_axes(nodes, shared)
        first = nodes * bank if bank else nodes if plain else widened(nodes, axes)
        sliding = () if plain or bank else axes
        halvings = plan_halvings(first, design.depth, design.pool_size, sliding)
        halvings[0] = halvings.max(initial=1) if bank else 0
        self._levels = plan_levels(first, widths, halvings * (design.pooling is not None))
        if not any(shared):
            check_size("The first layer", edges=self._levels[0].neighbors.num_edges)

    def pooled_axes(self, data: TrainingData | None) -> tuple[int, ...]:
        """Returns the axes along which features share one mean and scale."""
        return pooled_axes(self.layout, self._shared, data)

    def scale(
        self,
        x: Tensor,
        data: TrainingData | None,
        steps: Steps,
        columns: Features | None,
        *,
        shrunk: bool,
    ) -> None:
        """Goes from the raw columns, or from `columns` with their gaps filled, to the features."""
        pooled = self.pooled_axes(data)
        if data is not None:
            # A layer can learn how much each column counts, but a mean cannot.
            shrunk = shrunk and self.reads_nodes and self._design.filters is None
            self._features = scaled_by_table(x, data, pooled, steps, columns, shrunk=shrunk)
        elif self._design.plain:
            self._features = placed(x, self.layout)
        else:
            self._features = scaled_by_batches(x, self.layout, pooled)

    def encode(self) -> None:
        """Adds the local layers."""
        x, nodes, design, blocks = self._features, self.layout.geometry, self._design, self._blocks
        if nodes.membership is not None:
            x = blocks.membership(x, nodes, design.membership, self._levels[0].channels)
        if len(self._axes) == 1 and not design.plain:
            x = blocks.views(x, nodes, centred=not self._outline)
        if self._per_feature and not design.plain and sum(self._shared) > len(self._axes):
            x = blocks.own_channels(x, nodes)
        x = blocks.jitter(x, nodes, self._axes) if design.augment else x
        x = x if design.filters is None else blocks.filters(x, nodes, design.filters)
        self._stages = blocks.encode(x, self._levels)

    def linear_inputs(self) -> Tensor:
        """Returns the features, the node means, or filter responses averaged over patches."""
        if not self.reads_nodes:
            return self._features
        nodes = self.layout.geometry
        if self._design.filters is None:
            assert nodes.membership is not None
            # The mean of more features is less noisy, so a penalty should hold it back less.
            errors = nodes.membership.degrees[:, None] ** -0.5
            return Standardize(0 * errors, errors, name="node_weights")(self._stages[0])
        return pool_patches(keras.layers.Reshape((nodes.num_nodes, -1))(self._stages[0]), nodes)

    def linear_path(self) -> Tensor:
        if self._per_feature:
            return self.heads.local_linear_path(self._features, self.layout.geometry)
        return self.heads.linear_path(self.linear_inputs())

    def head(self, brake: Brake) -> Tensor:
        """Returns the scores that the local layers give."""
        quiet, blocks = self.has_linear_path, self._blocks
        if self._per_feature:
            x, nodes = blocks.decode(self._stages, self._levels), self.layout.geometry
            return blocks.per_feature_head(x, self._features, nodes, self._units, quiet=quiet)
        if self._head == "levels":
            return self.heads.levels(self._stages[1:], self._levels, brake)
        return self.heads.dense(self._stages[-1], self._head, quiet=quiet)

    def summary(self) -> Tensor:
        """Returns the last level as a flat row, for a layer that reads several towers."""
        return self.heads.summary(self._stages[-1], self._levels[-1])
