"""Builds a compiled Keras model from a geometry."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_geo._backend import full_precision, no_half_weights
from keras_geo._checks import check_choice, check_count, check_flags
from keras_geo.geometry import (
    Channels,
    Geometry,
    Layout,
    Part,
    as_geometry,
)
from keras_geo.layers import MaskedDense
from keras_geo.layers.description import Described
from keras_geo.networks._connecting import connect, tower_parts
from keras_geo.networks._data import TrainingData, read_adapt_to
from keras_geo.networks._optimizer import AveragedMuon
from keras_geo.networks._task import Task
from keras_geo.networks._tower import Design, Tower
from keras_geo.preprocessing import read_steps

# With fewer masked weights or rows, XLA's seconds of compiling take too long to earn back.
_XLA_WEIGHTS, _XLA_ROWS = 50_000, 2_000


@no_half_weights()
def build_model(
    geometry: Geometry | str,
    depth: int,
    *,
    num_classes: int | None = None,
    num_outputs: int | Sequence[int] | None = None,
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
    stops when a level is too small, so any depth works on any geometry. Each block of a sum gets
    layers of its own, and one more layer reads all the blocks.

    Args:
        geometry: A geometry, or a description such as "grid(28, 28)".
        depth: The number of local layers.
        num_classes: For classification: the model takes labels from 0 and predicts
            probabilities. Left out, it is a regression.
        num_outputs: The number of targets if there are several, or the shape of a row's targets.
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
            output of a "learned" layer that comes before the `depth` others. With "mean", a
            residual network's linear path reads those means too.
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
    if augment is True and per_feature:
        raise ValueError(
            "`augment` moves the features, so their own targets would no longer match. Leave it "
            'out with `head="per_feature"`.'
        )
    if steps and adapt_to is None:
        raise ValueError("`preprocessing` is fitted to the training rows. Pass `adapt_to` too.")
    task = Task(num_classes, num_outputs, geometry.input_shape if per_feature else ())
    if augment == "auto":
        augment = bool(task.classes) and not plain and not per_feature

    last = () if input_channels is None else (check_count("input_channels", input_channels),)
    layout, data = Layout(geometry, (*geometry.input_shape, *last)), adapt_to
    if adapt_to is not None and not isinstance(adapt_to, TrainingData):
        data = read_adapt_to(adapt_to, geometry, layout.shape)
    layout = layout if data is None else data.layout
    if plain and not geometry.is_lattice and not steps:
        layout.placement, layout.geometry = None, geometry
    parts = tower_parts(layout, plain=plain)
    if not isinstance(share_weights, str | bool):
        pairs = zip(
            check_flags("share_weights", share_weights, len(geometry.factors)),
            geometry.factors,
            strict=True,
        )
        kept = [flag for flag, factor in pairs if not isinstance(factor, Channels)]
        share_weights = kept if len(kept) > 1 else any(kept)
    design = Design(
        depth=depth,
        channels=channels,
        share_weights=share_weights,
        pooling=pooling,
        pool_size=pool_size,
        head=head,
        plain=plain,
        augment=bool(augment),
        filters=None if filters is None else _check_filters(as_geometry(filters), layout, parts),
        membership=membership,
        linear_path=linear_path,
        activation=activation,
        batch_norm=batch_norm,
        dropout=dropout,
        seed=seed,
    )
    towers = [
        Tower(
            own,
            design._replace(
                seed=None if seed is None else check_count("seed", seed, minimum=0) + number
            ),
            task.units * (own.channels // layout.channels if per_feature else 1),
            classifies=bool(task.classes),
        )
        for number, own in enumerate([part.layout for part in parts] or [layout])
    ]

    x = inputs = keras.Input(layout.shape, dtype=full_precision(), name="features")
    names = None if data is None else data.table.names
    if names or geometry.feature_names or not plain:
        x = Described(geometry, names)(x)
    outputs = connect(x, layout, parts, towers, design, task, data, steps)
    model = keras.Model(inputs, outputs, name="keras_geo")
    options = task.compile_options(plain=plain)
    model.compile(
        "adam" if plain else AveragedMuon(),
        jit_compile=_jit_compile(model, None if plain else data),
        **options,
    )
    # TensorFlow traces a step twice if the first trace makes variables.
    model.optimizer.build(model.trainable_variables)
    return model


def _check_filters(filters: Geometry, layout: Layout, parts: list[Part]) -> Geometry:
    geometry = (parts[0].layout if len(parts) == 1 else layout).geometry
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
