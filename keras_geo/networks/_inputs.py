"""A network's input, and the layers that `adapt_to` puts after it."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_geo._backend import full_precision
from keras_geo._checks import check_count
from keras_geo._data import (
    Table,
    check_precision,
    is_batched,
    measure,
    read_table,
    read_targets,
    sample_batches,
)
from keras_geo.geometry import Geometry, Layout
from keras_geo.layers.preprocessing import Standardize
from keras_geo.networks._task import Task
from keras_geo.preprocessing import bound_nearly_constant, fit_imputer

Tensor = Any


def make_input(
    geometry: Geometry,
    channels: int | None,
    shared: Sequence[bool],
    adapt_to: Any,
    task: Task,
    per_feature: bool,
) -> tuple[Tensor, Tensor]:
    """Returns the model's input, and the same scaled and as `(batch, features, channels)`."""
    last = () if channels is None else (check_count("input_channels", channels),)
    shape = (*geometry.input_shape, *last)
    x = inputs = keras.Input(shape, dtype=full_precision(), name="features")
    if adapt_to is not None:
        table, y = read_adapt_to(adapt_to, geometry, shape)
        # Scaling each feature apart would destroy the symmetry that shared weights rely on.
        pairs = enumerate(zip(geometry.factors, shared, strict=True))
        pooled = tuple(axis for axis, (f, share) in pairs if share and f.membership is None)
        if len(geometry.shape) != len(geometry.input_shape):
            pooled = (0,) * all(shared)
        if y is not None:
            y = task.adapt(y, pooled if per_feature else ())
        check_precision("X", table, y)
        statistics = measure(table.rows)
        x = keras.layers.Flatten("channels_last", name="columns", dtype=full_precision())(x)
        layout = Layout(geometry, shape)
        x = fit_imputer(table.rows, statistics, layout, name="impute")(x)
        if pooled and layout.placement is not None:
            is_placed = np.repeat(layout.placement.transpose().degrees > 0, layout.channels)
            statistics = statistics._replace(known=statistics.known * is_placed)
        x = keras.layers.Reshape(shape, dtype=full_precision())(x)
        statistics = statistics.pooled(shape, pooled)
        x = bound_nearly_constant(x, statistics, name="bounds")
        x = Standardize(statistics.mean, statistics.scale, name="scaling")(x)
    nodes = (math.prod(geometry.input_shape), channels or 1)
    return inputs, x if x.shape[1:] == nodes else keras.layers.Reshape(nodes, name="nodes")(x)


def read_adapt_to(
    adapt_to: Any, geometry: Geometry, shape: tuple[int, ...]
) -> tuple[Table, NDArray | None]:
    """Returns the table and any targets, from `(X, y)`, `X` or a dataset."""
    adapt_to = sample_batches(adapt_to) if is_batched(adapt_to) else adapt_to
    X, y = adapt_to if _is_pair(adapt_to) else (adapt_to, None)
    table = read_table(X)
    count = table.rows.shape[0]
    if table.shape != shape:
        if math.prod(table.shape) == math.prod(shape):
            remedy = f"Reshape it with `X.reshape({(-1, *shape)})`."
        elif count == math.prod(shape):
            remedy = "It looks transposed, so pass `X.T`."
        elif table.shape[:-1] == shape:
            remedy = f"If the last axis holds channels, pass `input_channels={table.shape[-1]}`."
        else:
            remedy = "Make the geometry from the same columns as X."
        raise ValueError(
            f"The model takes samples of shape {shape}, but X has shape {(count, *table.shape)}. "
            + remedy
        )
    names, wanted = table.names, geometry.feature_names
    if names and wanted and Layout(geometry, shape, names).placement != geometry.ordered()[0]:
        column = next(j for j, name in enumerate(names) if name != wanted[j])
        raise ValueError(
            f"Column {column} of X is {names[column]!r}, where the geometry has "
            f"{wanted[column]!r}. A model reads columns by position, so pass "
            "`X[list(geometry.feature_names)]`."
        )
    return table, None if y is None else read_targets(y, count, "adapt_to")


def _is_pair(data: Any) -> bool:
    """Whether this is `(X, y)`, perhaps as a list, and not a list of two rows."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        return False
    return isinstance(data, tuple) or np.shape(data[0]) != np.shape(data[1])
