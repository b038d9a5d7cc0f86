"""Checks the data in `adapt_to`, and measures its means and scales."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._checks import MAX_VALUE, MIN_SCALE
from keras_geo._rows import as_matrix, is_batched, sample_batches
from keras_geo.geometry._names import as_names

_BLOCK_VALUES = 4_000_000


class Statistics(NamedTuple):
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]


def split_data(adapt_to: Any, feature_names: tuple[str, ...] | None) -> tuple[Any, Any]:
    """Returns `X` and `y`, which may be None, from `(X, y)` or from `X` alone."""
    adapt_to = sample_batches(adapt_to) if is_batched(adapt_to) else adapt_to
    X, y = adapt_to if _is_pair(adapt_to) else (adapt_to, None)
    if feature_names is not None and hasattr(X, "columns"):
        _check_order(as_names(X.columns), feature_names)
    X = as_matrix(X)
    y = None if y is None else np.asarray(y)
    if not X.ndim or not X.shape[0] or X.dtype.kind not in "biuf":
        raise ValueError(
            f"`adapt_to` holds an X of shape {X.shape} and dtype {X.dtype}. "
            "Pass `(X, y)`, where X has one row of numbers per sample."
        )
    if y is not None and y.shape[:1] != X.shape[:1]:
        raise ValueError(
            f"`adapt_to` holds an X of shape {X.shape} and a y of shape {y.shape}. "
            "Give both one row per sample."
        )
    return X, y


def feature_statistics(X: Any, shape: tuple[int, ...], pooled: tuple[int, ...]) -> Statistics:
    """Measures samples of `shape`, with one value for all places along the `pooled` axes."""
    if X.shape[1:] != shape:
        if math.prod(X.shape[1:]) == math.prod(shape):
            remedy = f"Reshape it with `X.reshape({(-1, *shape)})`."
        elif X.shape[0] == math.prod(shape):
            remedy = "It looks transposed, so pass `X.T`."
        elif X.shape[1:-1] == shape:
            remedy = f"If the last axis holds channels, pass `input_channels={X.shape[-1]}`."
        else:
            remedy = "Make the geometry from the same columns as X."
        raise ValueError(
            f"The model takes samples of shape {shape}, but X has shape {X.shape}. {remedy}"
        )
    return _measure("X", X, pooled)


def lattice_statistics(X: Any, shape: tuple[int, ...], members: NDArray) -> Statistics:
    """Measures each column, but with one value for all the `members` that share weights."""
    mean, scale = feature_statistics(X, shape, ())
    mean[members], scale[members] = _measure("X", X, (0,), members)
    return Statistics(mean, scale)


def target_statistics(y: NDArray, shape: tuple[int, ...], pooled: tuple[int, ...]) -> Statistics:
    """Measures regression targets, one of `shape` per sample."""
    if y.dtype.kind not in "biuf" or math.prod(y.shape[1:]) != math.prod(shape):
        raise ValueError(
            f"The model predicts numbers of shape {shape}, but y has shape {y.shape} and dtype "
            f"{y.dtype}. Set `num_outputs` to the number of targets, or `num_classes` for labels."
        )
    if np.isnan(y).any():
        row = np.argwhere(np.isnan(y))[0, 0]
        raise ValueError(f"y is NaN in row {row}. Leave out the rows that have no target.")
    return _measure("y", y.reshape(-1, *shape), pooled)


def check_labels(y: NDArray, num_classes: int) -> None:
    wrong = y[~np.isin(y, np.arange(num_classes))]
    if wrong.size:
        raise ValueError(
            f"With `num_classes={num_classes}` the labels are 0 to {num_classes - 1}, but y holds "
            f"{wrong[:1].tolist()[0]!r}. Number them with `np.unique(y, return_inverse=True)[1]`."
        )


def _is_pair(data: Any) -> bool:
    """Whether this is `(X, y)`, perhaps as a list, and not a list of two rows."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        return False
    return isinstance(data, tuple) or np.shape(data[0]) != np.shape(data[1])


def _check_order(columns: tuple[str, ...], feature_names: tuple[str, ...]) -> None:
    """Refuses the geometry's names in another order. Wholly other names may be a relabelling."""
    if set(columns).isdisjoint(feature_names):
        return
    for place, (column, name) in enumerate(zip(columns, feature_names, strict=False)):
        if column != name:
            raise ValueError(
                f"Column {place} of X is {column!r}, where the geometry has {name!r}. A model "
                "reads columns by position, so pass `X[list(geometry.feature_names)]`."
            )


def _measure(
    name: str, values: Any, pooled: tuple[int, ...], columns: Any = slice(None)
) -> Statistics:
    axes = (0, *(axis + 1 for axis in pooled))
    count: Any = 0
    total: Any = 0
    for block in _blocks(name, values, columns):
        count += (~np.isnan(block)).sum(axes, keepdims=True)
        total += np.nansum(block, axes, keepdims=True)
    count = np.maximum(count, 1)
    mean = total / count
    squares = sum(
        np.nansum((b - mean) ** 2, axes, keepdims=True) for b in _blocks(name, values, columns)
    )
    scale = np.sqrt(squares / count)
    # A constant has no scale of its own. Its neighbours' keeps a later change in proportion.
    rounding = np.maximum(np.finfo(np.float32).eps * np.abs(mean), MIN_SCALE)
    varies = scale > rounding
    usual = np.median(scale[varies]) if varies.any() else 1
    scale = np.where(varies, scale, np.maximum(usual, rounding))
    return Statistics(mean[0], scale[0])


def _blocks(name: str, values: Any, columns: Any) -> Iterator[NDArray[np.float64]]:
    """Yields a few rows at a time, so that a sparse or memory-mapped table is never copied."""
    step = max(1, _BLOCK_VALUES // math.prod(values.shape[1:]))
    for start in range(0, values.shape[0], step):
        rows = values[start : start + step]
        block = (rows.toarray() if sparse.issparse(rows) else rows).astype(np.float64)
        too_large = np.abs(block) > MAX_VALUE
        if too_large.any():
            row, *place = np.argwhere(too_large)[0].tolist()
            raise ValueError(
                f"{name}{[start + row, *place]} is {block[row, *place]}, which a model cannot "
                "compute with. Clip it or, in X, mark it as missing with NaN."
            )
        yield block[:, columns]
