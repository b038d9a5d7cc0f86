"""Builds a compiled Keras model from a geometry."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_geo._backend import no_half_weights
from keras_geo._checks import check_choice, check_count
from keras_geo.geometry import Geometry, as_geometry
from keras_geo.layers import MaskedDense
from keras_geo.networks._blocks import Blocks
from keras_geo.networks._edges import pool_patches
from keras_geo.networks._inputs import make_input
from keras_geo.networks._plan import plan_channels, plan_head, plan_levels, plan_sharing
from keras_geo.networks._task import Task

# With fewer masked weights than this, XLA's seconds of compiling take too long to earn back.
_XLA_WEIGHTS = 50_000


@no_half_weights()
def build_model(
    geometry: Geometry | str,
    depth: int,
    *,
    num_classes: int | None = None,
    num_outputs: int | None = None,
    input_channels: int | None = None,
    channels: int | Sequence[int] | str = "auto",
    share_weights: bool | Sequence[bool] | str = "auto",
    pooling: str | None = "average",
    pool_size: int = 2,
    head: str = "auto",
    filters: Geometry | str | None = None,
    membership: str = "learned",
    linear_path: bool | str = "auto",
    activation: Any = "relu",
    batch_norm: bool | str = "auto",
    dropout: float = 0.0,
    adapt_to: Any = None,
    seed: int | None = None,
) -> keras.Model:
    """Returns `depth` local layers with pooling between them and a head, compiled with Adam.

    The input is `(batch, *geometry.input_shape)`. Pooling stops when a level is too small,
    so any depth works on any geometry.

    Args:
        geometry: A geometry, or a description such as "grid(28, 28)".
        depth: The number of local layers.
        num_classes: For classification: the model takes labels from 0 and predicts
            probabilities. Left out, it is a regression.
        num_outputs: The number of targets, if there are several.
        input_channels: The size of the input's last axis, if a feature has several values.
        channels: Values per node: one number, or one per layer.
        share_weights: One bool, or one per factor. "auto" shares on lines and circles.
        pooling: "average", "max", or None to keep every layer the same size.
        pool_size: How many times fewer nodes each factor has at the next layer, a power of
            two. At 4, five layers span a series of 1,000 points.
        head: "flatten" keeps position, "average" ignores it, and "per_feature" unpools to
            outputs at every feature. "auto" averages on shared circles of 100 nodes or more,
            and otherwise flattens.
        filters: A `Circle` or `KleinBottle` of fixed filters to apply to a 2-D grid. The
            strongest responses at each pixel are kept. The layers then work on the product
            of the grid and the filters, and pooling shrinks both.
        membership: Where nodes are sets of features, whether a node is their "mean", or the
            output of a "learned" layer that comes before the `depth` others.
        linear_path: Whether to add a regularised linear map to the output, from the
            features or, with `filters`, from their responses averaged over patches. "auto"
            does unless the head averages or the geometry is a lattice without filters.
        activation: Follows each local layer.
        batch_norm: Whether to normalise each local layer's channels before the activation.
            "auto" does if the head averages, which otherwise learns very slowly.
        dropout: The share of each local layer's outputs that is dropped in training.
        adapt_to: The training rows, as `(X, y)`, `X` or a batched dataset. The model then
            fills in missing values and scales features and targets itself, so it takes and
            gives raw units.
        seed: Makes the starting weights and the dropout repeatable.

    Example:
        >>> model = build_model("circle(16) * line(10)", 2, num_classes=3)
        >>> model.input_shape, model.output_shape
        ((None, 16, 10), (None, 3))
    """
    geometry = as_geometry(geometry)
    check_choice("membership", membership, ("learned", "mean"))
    check_choice("linear_path", linear_path, ("auto", True, False))
    check_choice("batch_norm", batch_norm, ("auto", True, False))
    if check_count("pool_size", pool_size, minimum=2) & (pool_size - 1):
        raise ValueError(f"`pool_size` is {pool_size}. Pass a power of two, such as 2, 4 or 8.")
    shared = plan_sharing(geometry, share_weights)
    head = plan_head(geometry, shared, head)
    widths = plan_channels(channels, depth, geometry.num_nodes, shared, filters is not None)
    per_feature = head == "per_feature"
    task = Task(num_classes, num_outputs, geometry.input_shape if per_feature else ())
    filters = None if filters is None else _check_filters(as_geometry(filters), geometry)
    if linear_path == "auto":
        linear_path = head != "average" and (filters is not None or not geometry.is_lattice)
    blocks = Blocks(
        # Weights are not shared between filters: which way an edge runs matters.
        shared if filters is None else (*shared, False),
        activation=activation,
        pooling=pooling,
        batch_norm=head == "average" if batch_norm == "auto" else bool(batch_norm),
        dropout=dropout,
        seed=seed,
    )

    inputs, features = make_input(geometry, input_channels, shared, adapt_to, task, per_feature)
    x, nodes = features, geometry
    if geometry.is_lattice:
        # Any membership only reorders, and learning it would break the symmetry.
        nodes, membership = geometry.ordered()[1], "mean"
    if geometry.membership is not None:
        x = blocks.membership(x, geometry.membership, membership, widths[0])
    if filters is not None:
        x = blocks.filters(x, nodes, filters)
    levels = plan_levels(
        nodes if filters is None else nodes * filters,
        widths,
        int(pool_size) if pooling else 1,
        pool_first=filters is not None,
    )
    stages = blocks.encode(x, levels)
    if per_feature:
        x = blocks.decode(stages, levels)
        x = blocks.per_feature_head(x, features, geometry, task.units, quiet=bool(linear_path))
    else:
        x = blocks.dense_head(stages[-1], head, task.units, quiet=bool(linear_path))
    paths = [x]
    if linear_path:
        if filters is not None and not per_feature:
            features = pool_patches(keras.layers.Reshape((nodes.num_nodes, -1))(stages[0]), nodes)
        paths.append(
            blocks.linear_path(features, task.units, around=geometry if per_feature else None)
        )

    model = keras.Model(inputs, task.finish(paths), name="keras_geo")
    model.compile("adam", jit_compile=_jit_compile(model), **task.compile_options())
    return model


def _check_filters(filters: Geometry, geometry: Geometry) -> Geometry:
    if len(geometry.shape) != 2 or not geometry.is_lattice:
        raise ValueError(
            f"`filters` apply to an image, but the geometry is {geometry!r}. "
            "Pass a `Grid` with two axes, or leave `filters` out."
        )
    if filters.num_nodes < 3:
        raise ValueError(
            f"`filters` is {filters!r}, and pooling so few leaves nothing. Pass at least 3, "
            "such as `Circle(16)`."
        )
    return filters


def _jit_compile(model: keras.Model) -> bool | str:
    strategy = getattr(model, "distribute_strategy", None)
    if strategy is not None and strategy.num_replicas_in_sync > 1:
        return "auto"
    masked = sum(layer.count_params() for layer in model.layers if isinstance(layer, MaskedDense))
    return True if masked >= _XLA_WEIGHTS and keras.backend.backend() == "tensorflow" else "auto"
