"""Reads the rows, targets and weights that an estimator is given."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.utils import check_array, gen_batches

from keras_geo._checks import MAX_VALUE
from keras_geo._rows import as_matrix
from keras_geo.geometry._names import as_names

Table = Any

_BLOCK_VALUES = 2_000_000


class Inputs(NamedTuple):
    rows: Table
    """`(samples, features)`. An array or a memory map is not copied."""
    shape: tuple[int, ...]
    names: tuple[str, ...] | None


def read_inputs(X: Any) -> Inputs:
    """Checks that `X` holds numbers, in which NaN marks a missing one."""
    if isinstance(X, Inputs):
        return X
    names = None
    if hasattr(X, "columns"):
        names = None if list(X.columns) == list(range(X.shape[1])) else as_names(X.columns)
        X = _frame_values(X)
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
    with config_context(assume_finite=True):
        X = check_array(X, accept_sparse="csr", allow_nd=True)
    rows = X.reshape(X.shape[0], math.prod(X.shape[1:]))
    _check_range(rows, names)
    return Inputs(rows, X.shape[1:], names)


def read_targets(y: Any, count: int, caller: str) -> NDArray:
    """Returns the targets of `count` rows as `(rows, targets)`."""
    if y is None:
        raise ValueError(f"{caller} requires y to be passed, but the target y is None.")
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.ndim not in (1, 2) or len(y) != count or not y.size:
        raise ValueError(
            f"y has shape {y.shape}, and X has {count} rows. Pass one target per row, or a "
            "column for each of several."
        )
    y = y.reshape(count, -1)
    if (missing := pd.isna(y).any(axis=1)).any():
        raise ValueError(f"y is NaN in row {missing.argmax()}. Leave out rows with no target.")
    return y


def read_weights(sample_weight: Any, count: int) -> NDArray[np.float64]:
    weights = np.asarray(1 if sample_weight is None else sample_weight, float)
    if weights.shape not in ((), (count,)):
        raise ValueError(
            f"`sample_weight` has shape {weights.shape}, and X has {count} rows. "
            "Pass one weight per row."
        )
    if not np.all(np.isfinite(weights) & (weights >= 0)) or not weights.any():
        raise ValueError(
            f"`sample_weight` runs from {weights.min()} to {weights.max()}. Pass finite "
            "weights that are not negative, and not all zero."
        )
    return weights * np.ones(count)


def select_columns(X: Any, names: tuple[str, ...] | None) -> Any:
    """Returns the columns of a data frame that are called `names`, in that order."""
    if names is None and hasattr(X, "columns") and set(X.columns) == set(range(X.shape[1])):
        return X.sort_index(axis=1)
    if names is None or not hasattr(X, "columns") or as_names(X.columns) == names:
        return X
    given = as_names(X.columns)
    counts = Counter(given)
    if missing := [name for name in names if name not in counts]:
        raise ValueError(
            f"X lacks {len(missing):,} of the columns that `fit` saw, such as {missing[:5]}. "
            "Add them, with NaN where the values are unknown."
        )
    repeats = [name for name, count in Counter(names).items() if count + counts[name] > 2]
    if repeats:
        raise ValueError(
            f"The name {repeats[0]!r} stands for several columns, so they cannot be matched by "
            "name. Pass the columns exactly as `fit` saw them, or give each its own name."
        )
    places = {name: place for place, name in enumerate(given)}
    return pd.DataFrame(X).iloc[:, [places[name] for name in names]]


def blocks(rows: Table) -> Any:
    """Yields slices of a few rows, so that a large table is never copied whole."""
    return gen_batches(rows.shape[0], max(1, _BLOCK_VALUES // rows.shape[1]))


def distinct_rows(rows: Table, y: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Returns one of each set of rows that are equal in X and y, and the set that each is in.

    The order depends on the values alone, and not on the order of the rows or the columns.
    """
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) | 1
    keys = np.empty((rows.shape[0], 2), np.uint64)
    for block in blocks(rows):
        values = rows[block].astype(np.float32)
        if sparse.issparse(values):
            mixed = sparse.csr_array(
                (_mix(values.data), values.indices, values.indptr), values.shape
            )
        else:
            mixed = _mix(values)
        keys[block] = np.column_stack([mixed @ np.ones_like(factors), mixed @ factors])
    whole = np.column_stack([keys, (y + 0.0).view(np.uint64)])
    _, first, inverse = np.unique(whole, axis=0, return_index=True, return_inverse=True)
    return first, inverse.ravel()


def _mix(values: NDArray[np.float32]) -> NDArray[np.uint64]:
    """Scatters each value's bits over 64, and leaves 0 as it is."""
    bits = (values + np.float32(0)).view(np.uint32).astype(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(29)
    return bits


def _frame_values(frame: Any) -> Any:
    if not isinstance(frame, pd.DataFrame):
        return np.asarray(frame)
    if all(kind.kind in "biuf" for kind in set(frame.dtypes)):
        return as_matrix(frame)
    for place in np.flatnonzero([kind.kind not in "biuf" for kind in frame.dtypes]):
        column = frame.iloc[:, place]
        wrong = column.notna() & pd.to_numeric(column.astype(object), errors="coerce").isna()
        if wrong.any():
            raise ValueError(
                f"Column {frame.columns[place]!r} of X holds {column[wrong].iloc[0]!r}, which is "
                "not a number. Leave out ids and labels, and encode categories as numbers."
            )
    return frame.to_numpy(np.float64, na_value=np.nan)


def _check_range(rows: Table, names: tuple[str, ...] | None) -> None:
    for block in blocks(rows) if rows.dtype.kind == "f" else ():
        places = (abs(rows[block]) > MAX_VALUE).nonzero()
        if len(places[0]):
            row, column = block.start + int(places[0][0]), int(places[1][0])
            raise ValueError(
                f"X is {rows[row, column]} in row {row} of column "
                f"{repr(names[column]) if names else column}. Infinity and values above "
                f"{MAX_VALUE:.0e} cannot be computed with: clip it, or mark it as missing with NaN."
            )
