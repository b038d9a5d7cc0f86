"""Reads and checks a table of numbers, in any form that users hold one."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.utils import check_array, gen_batches

from keras_geo._checks import MAX_VALUE
from keras_geo._data._names import as_names, column_names, match_columns

Rows = Any
"""`(samples, features)`, as an array or a CSR matrix."""
Indices = NDArray[np.intp]

_BLOCK_VALUES = 1_000_000


class Table(NamedTuple):
    """Checked rows of numbers, in which NaN marks a missing one."""

    rows: Rows
    """Flat. An array or a memory map is not copied."""
    shape: tuple[int, ...]
    """The shape of one sample."""
    names: tuple[str, ...] | None


def read_table(X: Any, *, fitted_names: tuple[str, ...] | None = None) -> Table:
    """Checks an array, a sparse matrix, or a pandas, Arrow or Polars table.

    Args:
        X: One row per sample.
        fitted_names: If given, a table with names gives these columns, in this order. Where a
            fit saw no names, pass `()`: columns that are numbered are then put in order.
    """
    if isinstance(X, Table):
        return X
    X = X.to_pandas() if hasattr(X, "to_pandas") and hasattr(X, "columns") else X
    if fitted_names is not None and isinstance(X, pd.DataFrame):
        X = _select(X, fitted_names)
    names = column_names(X)
    X = _frame_values(X) if isinstance(X, pd.DataFrame) else X
    if isinstance(X, list | tuple) and len(shapes := {np.shape(row) for row in X}) > 1:
        raise ValueError(
            f"The samples of X differ in shape, such as {sorted(shapes)[:2]}. Give them one shape. "
            "Series of unequal length are for an estimator that was fitted to such a list."
        )
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
    with config_context(assume_finite=True):
        X = check_array(X, accept_sparse="csr", allow_nd=True)
    table = Table(X.reshape(X.shape[0], math.prod(X.shape[1:])), X.shape[1:], names)
    _check_range(table)
    return table


def blocks(rows: Rows) -> Iterator[slice]:
    """Yields slices of a few rows, so that a large table is never copied whole."""
    return gen_batches(rows.shape[0], max(1, _BLOCK_VALUES * rows.shape[0] // max(rows.size, 1)))


def as_dense(rows: Rows, dtype: Any = np.float32) -> NDArray:
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, dtype)


def sparse_frame(X: Any, columns: Any) -> pd.DataFrame:
    """Returns a data frame of sparse columns. Some versions of pandas would fill them with NaN."""
    frame = pd.DataFrame.sparse.from_spmatrix(X, columns=columns)
    return frame if frame.dtypes.iloc[0].fill_value == 0 else frame.fillna(0)


def _select(frame: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    if not names:
        is_numbered = set(frame.columns) == set(range(frame.shape[1]))
        return frame.sort_index(axis=1) if is_numbered else frame
    remedy = "Give them the names that `fit` saw. Bring a spectrum onto its axis with `np.interp`."
    given = as_names(frame.columns)
    columns = match_columns(names, given, what="the columns that `fit` saw", remedy=remedy)
    return frame if given == names else frame.iloc[:, columns]


def _frame_values(frame: pd.DataFrame) -> Rows:
    kinds = set(frame.dtypes)
    if {getattr(kind, "fill_value", None) for kind in kinds} == {0}:
        return frame.sparse.to_coo()
    if any(kind.kind not in "biuf" for kind in kinds):
        for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
            wrong = column.notna() & pd.to_numeric(column.astype(object), errors="coerce").isna()
            if wrong.any():
                raise ValueError(
                    f"Column {name!r} of X holds {column[wrong].iloc[0]!r}, which is not a "
                    "number. Leave out ids and labels, and encode categories as numbers."
                )
    # Without a dtype, NumPy makes objects of a frame that mixes in bools or nullable numbers.
    return frame.to_numpy(np.float32 if kinds == {np.dtype("f4")} else float, na_value=np.nan)


def _check_range(table: Table) -> None:
    rows, names = table.rows, table.names
    for block in blocks(rows) if rows.dtype.kind == "f" else ():
        too_large = abs(rows[block]) > np.float32(MAX_VALUE)
        if too_large.max():
            row, column = (int(indices[0]) for indices in too_large.nonzero())
            raise ValueError(
                f"X is {rows[block.start + row, column]} in row {block.start + row} of column "
                f"{repr(names[column]) if names else column}. Infinity and values above "
                f"{MAX_VALUE:.0e} cannot be computed with: clip it, or mark it as missing with NaN."
            )
