"""Reads the training rows that a network is adapted to."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import (
    RowPlan,
    Rows,
    Table,
    is_batched,
    read_table,
    read_targets,
    sample_batches,
)
from keras_geo.geometry import Geometry, Layout


class TrainingData(NamedTuple):
    """A checked table, how it sits on the geometry, any flat targets, and any plan of its rows."""

    table: Table
    layout: Layout
    y: NDArray | None
    plan: RowPlan | None = None
    unlabeled: Rows | None = None


def read_adapt_to(adapt_to: Any, geometry: Geometry, shape: tuple[int, ...]) -> TrainingData:
    """Reads `(X, y)`, `X` or a dataset, whose samples must have this `shape`."""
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
    y = None if y is None else read_targets(y, count, "adapt_to")
    return TrainingData(table, Layout(geometry, shape), y)


def _is_pair(data: Any) -> bool:
    """Whether this is `(X, y)`, perhaps as a list, and not a list of two rows."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        return False
    return isinstance(data, tuple) or np.shape(data[0]) != np.shape(data[1])
