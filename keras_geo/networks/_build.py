"""Builds a compiled Keras model from a geometry."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_geo._backend import full_precision, no_half_weights
from keras_geo._checks import check_choice, check_count, check_size
from keras_geo._data import check_precision
from keras_geo.geometry import Geometry, Layout, as_geometry
from keras_geo.layers import MaskedDense
from keras_geo.layers.description import Described
from keras_geo.networks._blocks import Blocks, to_columns
from keras_geo.networks._data import TrainingData, read_adapt_to
from keras_geo.networks._edges import pool_patches
from keras_geo.networks._heads import Brake, Heads
from keras_geo.networks._inputs import placed, pooled_axes, scaled_by_batches, scaled_by_table
from keras_geo.networks._optimizer import AveragedMuon
from keras_geo.networks._plan import (
    is_outline,
    plan_channels,
    plan_halvings,
    plan_levels,
    plan_sharing,
    sliding_axes,
    widened,
)
from keras_geo.networks._start import RidgeStart
from keras_geo.networks._task import Task
from keras_geo.preprocessing import read_steps

_DROPOUT = 0.1
# With fewer masked weights or rows, XLA's seconds of compiling take too long to earn back.
_XLA_WEIGHTS, _XLA_ROWS = 50_000, 2_000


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
    pool_size: int | str = "auto",
    head: str = "auto",
    blocks: str = "auto",
    augment: bool | str = "auto",
    filters: Geometry | str | None = None,
    membership: str = "learned",
    linear_path: bool | str = "auto",
    activation: Any = "relu",
    batch_norm: bool | str = "auto",
    dropout: float | str = "auto",
    adapt_to: Any = None,
    preprocessing: Any = "auto",
    seed: int | None = None,
) -> keras.Model:
    """Returns a compiled Keras model of `depth` local layers, with pooling between them.

    It takes raw rows of shape `(batch, *geometry.input_shape)`, and needs only `fit`. Pooling
    stops when a level is too small, so any depth works on any geometry.

    Args:
        geometry: A geometry, or a description such as "grid(28, 28)".
        depth: The number of local layers.
        num_classes: For classification: the model takes labels from 0 and predicts
            probabilities. Left out, it is a regression.
        num_outputs: The number of targets, if there are several.
        input_channels: The size of the input's last axis, if a feature has several values.
        channels: Values per node: one number, or one per layer.
        share_weights: One bool, or one per factor. "auto" shares on lines and circles, and
            with `head="per_feature"` on graphs and points too.
        pooling: "average", "max", or None to keep every layer the same size.
        pool_size: How many times fewer nodes each factor has at the next layer, a power of
            two. "auto" halves, but brings a series to about 48 nodes and an image to 7 x 7.
        head: "levels" reads every level. "flatten" reads the last one and keeps position,
            "average" ignores position, and "per_feature" gives outputs at every feature.
            "auto" is "levels", except with plain blocks.
        blocks: "residual" layers start by passing their input on, read nine steps of a series
            or 5 x 5 pixels, and come with scaling and an optimizer to suit them. "plain" is a
            bare stack, compiled with Adam. "auto" is plain for "flatten" and "average".
        augment: Whether to shift and stretch training rows a little, along lines and circles
            with shared weights. "auto" does for a classifier with residual blocks.
        filters: A `Circle` or `KleinBottle` of fixed filters to apply to a 2-D grid. The
            strongest responses at each pixel are kept. The layers then work on the product
            of the grid and the filters, and pooling shrinks both.
        membership: Where nodes are sets of features, whether a node is their "mean", or the
            output of a "learned" layer that comes before the `depth` others.
        linear_path: Whether to add a linear map to the output, from the features or, with
            `filters`, from their responses averaged over patches. "auto" does, unless the head
            ignores position, or plain blocks are on a lattice without filters.
        activation: Follows each local layer.
        batch_norm: Whether to normalise each local layer's channels before the activation.
            "auto" does if a plain head averages, which otherwise learns very slowly.
        dropout: The share of each local layer's outputs that is dropped in training. "auto"
            is 0.1 for residual blocks with `head="per_feature"`, and otherwise 0.
        adapt_to: The training rows, as `(X, y)`, `X` or a batched dataset. Scaling and the
            filling in of missing values are then fitted to them. With `y` and residual blocks,
            inner splits choose the `preprocessing`, and the linear path starts as ridge.
        preprocessing: "auto", None, or steps as for `GeoClassifier`. Steps need `adapt_to`.
        seed: Makes the starting weights, the dropout and the augmentation repeatable.

    Example:
        >>> model = build_model("circle(16) * line(10)", 2, num_classes=3)
        >>> model.input_shape, model.output_shape
        ((None, 16, 10), (None, 3))
    """
    geometry, steps = as_geometry(geometry), read_steps(preprocessing)
    check_choice("head", head, ("auto", "levels", "flatten", "average", "per_feature"))
    check_choice("blocks", blocks, ("auto", "residual", "plain"))
    check_choice("membership", membership, ("learned", "mean"))
    flags = {"augment": augment, "linear_path": linear_path, "batch_norm": batch_norm}
    for name, flag in flags.items():
        check_choice(name, flag, ("auto", True, False))
    plain = blocks == "plain" or (blocks == "auto" and head in ("flatten", "average"))
    per_feature = head == "per_feature"
    shared = plan_sharing(geometry, share_weights, plain=plain, per_feature=per_feature)
    outline = is_outline(geometry, shared)
    if head == "auto":
        head = "levels" if not plain else "average" if outline else "flatten"
    bank = None if filters is None else _check_filters(as_geometry(filters), geometry)
    kind = {"filtered": bank is not None, "plain": plain}
    widths = plan_channels(channels, depth, geometry.num_nodes, shared, **kind)
    task = Task(num_classes, num_outputs, geometry.input_shape if per_feature else ())
    if linear_path == "auto" and plain:
        linear_path = head != "average" and (bank is not None or not geometry.is_lattice)
    elif linear_path == "auto":
        linear_path = per_feature or (head != "average" and not outline)
    if augment == "auto":
        augment = bool(task.classes) and not plain and not per_feature
    elif augment and per_feature:
        raise ValueError(
            "`augment` moves the features, so their own targets would no longer match. Leave it "
            'out with `head="per_feature"`.'
        )
    maker = Blocks(
        # Weights are not shared between filters: which way an edge runs matters.
        shared if bank is None else (*shared, False),
        activation=activation,
        pooling=pooling,
        batch_norm=head == "average" and plain if batch_norm == "auto" else bool(batch_norm),
        dropout=_DROPOUT * (per_feature and not plain) if dropout == "auto" else dropout,
        seed=seed,
        **kind,
    )
    heads = Heads(maker, task.units, classifies=bool(task.classes))

    # Where the columns go, and the levels. What is too large is refused before it is made.
    last = () if input_channels is None else (check_count("input_channels", input_channels),)
    layout, data, start = Layout(geometry, (*geometry.input_shape, *last)), adapt_to, None
    if adapt_to is not None and not isinstance(adapt_to, TrainingData):
        data = read_adapt_to(adapt_to, geometry, layout.shape)
    layout = layout if data is None else data.layout
    if plain and not geometry.is_lattice and not steps:
        layout.placement, layout.geometry = None, geometry
    nodes, axes = layout.geometry, sliding_axes(layout.geometry, shared)
    first = nodes * bank if bank else nodes if plain else widened(nodes, axes)
    halvings = plan_halvings(first, depth, pool_size, () if plain or bank else axes)
    halvings[0] = halvings.max(initial=1) if bank else 0
    levels = plan_levels(first, widths, halvings * (pooling is not None))
    if not any(shared):
        check_size("The first layer", edges=levels[0].neighbors.num_edges)

    # From the raw columns to standardised features.
    pooled = pooled_axes(layout, shared, data)
    x = inputs = keras.Input(layout.shape, dtype=full_precision(), name="features")
    names = None if data is None else data.table.names
    if names or geometry.feature_names or not plain:
        x = Described(geometry, names)(x)
    targets_pooled = pooled if per_feature and layout.placement is None else ()
    if data is not None:
        data = data if data.y is None else data._replace(y=task.adapt(data.y, targets_pooled))
        check_precision("X", data.table, data.y)
        if data.y is not None and not (plain or per_feature) and (linear_path or steps is None):
            start = RidgeStart(x, data, task)
            steps = start.on_columns(steps) if bank is None else steps
        features = scaled_by_table(x, data, pooled, steps or (), start.columns if start else None)
    elif steps:
        raise ValueError("`preprocessing` is fitted to the training rows. Pass `adapt_to` too.")
    else:
        features = placed(x, layout) if plain else scaled_by_batches(x, layout, pooled)

    # The local layers.
    x = features
    if nodes.membership is not None:
        x = maker.membership(x, nodes, membership, widths[0])
    if len(axes) == 1 and not plain:
        x = maker.views(x, nodes, centred=not outline)
    if per_feature and not plain and sum(shared) > len(axes):
        x = maker.own_channels(x, nodes)
    x = maker.jitter(x, nodes, axes) if augment else x
    x = x if bank is None else maker.filters(x, nodes, bank)
    stages = maker.encode(x, levels)

    # The linear path and the head.
    paths, brake = [], Brake()
    if linear_path and per_feature:
        paths.append(heads.local_linear_path(features, nodes))
    elif linear_path:
        if bank is not None:
            features = pool_patches(keras.layers.Reshape((nodes.num_nodes, -1))(x), nodes)
        if start and bank is not None:
            start.on_features(features)
        if start:
            scores, brake = start.linear_path()
            paths.append(heads.optional(scores, "linear_path"))
        else:
            paths.append(heads.linear_path(features))
    if per_feature:
        x = maker.decode(stages, levels)
        paths.append(maker.per_feature_head(x, features, nodes, task.units, quiet=bool(paths)))
        paths = [to_columns(path, layout) for path in paths]
    elif head == "levels":
        paths.append(heads.levels(stages[1:], levels, brake))
    else:
        paths.append(heads.dense(stages[-1], head, quiet=bool(paths)))

    outputs = task.finish(paths[::-1], None if plain else targets_pooled)
    model = keras.Model(inputs, outputs, name="keras_geo")
    options = task.compile_options(plain=plain)
    model.compile(
        "adam" if plain else AveragedMuon(),
        jit_compile=_jit_compile(model, None if plain else data),
        **options,
    )
    if not plain:
        # TensorFlow traces a step twice if the first trace makes variables.
        model.optimizer.build(model.trainable_variables)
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


def _jit_compile(model: keras.Model, data: TrainingData | None) -> bool | str:
    strategy = getattr(model, "distribute_strategy", None)
    if strategy is not None and strategy.num_replicas_in_sync > 1:
        return "auto"
    if data is not None and data.table.rows.shape[0] < _XLA_ROWS:
        return "auto"
    masked = sum(layer.count_params() for layer in model.layers if isinstance(layer, MaskedDense))
    return True if masked >= _XLA_WEIGHTS and keras.backend.backend() == "tensorflow" else "auto"
