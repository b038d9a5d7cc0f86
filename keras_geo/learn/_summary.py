"""Reads the table that a geometry is learned from, or a summary of one that is too large."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_geo._data import (
    Rows,
    are_rare_counts,
    as_dense,
    fill_means,
    is_batched,
    log_unit,
    measure,
    read_table,
    sample_batches,
    sample_indices,
)

_DENSE_VALUES = 50_000_000
_SPARSE_VALUES = 20_000_000
_SMALL_VALUES = 1_000_000
_FEWEST_ROWS = 128
_MOST_ROWS = 10_000


class Summary(NamedTuple):
    """Finite rows.

    Attributes:
        values: `(rows, columns)`.
        names: The columns' names, if they have any.
        reader: The matrix that makes these rows from those of `X`.
        is_tempered: Whether they are logarithms of counts.
    """

    values: NDArray[np.float64]
    names: tuple[str, ...] | None
    reader: sparse.csr_array
    is_tempered: bool


def summarize(X: Any, *, mix: bool = False, center: bool = False, temper: bool = False) -> Summary:
    """Returns all the rows of `X` or, of a large table, a random sample.

    A sample of sparse rows would miss the rare columns. With `mix`, every row is instead added
    to or taken from one of a few, which keeps the products between columns (a count sketch).
    With `center` too, those are the products of the columns less their means.

    With `temper`, counts that are mostly zero become logarithms, in rows of unit length. Otherwise
    a few long rows would decide every correlation.
    """
    X, shape, names = read_table(sample_batches(X)[0] if is_batched(X) else X)
    if len(shape) != 1 or X.shape[0] < 2:
        raise ValueError(
            f"`X` must be a table of at least two rows, but it has shape {(X.shape[0], *shape)}. "
            "Pass one row per sample and one column per feature, as in `X.reshape(len(X), -1)`."
        )
    (count, size), thin = X.shape, sparse.issparse(X)
    budget = min(_SPARSE_VALUES, max(_SMALL_VALUES, count * size // 4)) if thin else _DENSE_VALUES
    wanted = np.clip(budget // size, _FEWEST_ROWS, _MOST_ROWS)
    temper = temper and are_rare_counts(X)
    if thin and mix and count > wanted:
        random = np.random.default_rng(0)
        signs, places = random.choice([-1.0, 1.0], count), random.permutation(count) % wanted
        reader = sparse.csr_array((signs, (places, np.arange(count))))
        values = (reader @ (X := _filled(X, temper))).toarray()
        if center:
            values -= np.outer(reader.sum(axis=1), X.mean(axis=0, dtype=float))
            values *= (X.max(axis=0) != X.min(axis=0)).toarray()
        return Summary(values, names, reader, temper)
    rows = sample_indices(count, wanted)
    values = as_dense(_filled(X[rows], temper), float)
    reader = sparse.csr_array(
        (np.ones(len(rows)), (np.arange(len(rows)), rows)), (len(rows), count)
    )
    return Summary(values, names, reader, temper)


def _filled(rows: Rows, temper: bool) -> Rows:
    """There are no neighbours yet, so a missing value gets its column's mean."""
    rows = rows.astype(float)
    has_gaps = np.isnan(rows.data if sparse.issparse(rows) else rows).any()
    rows = fill_means(rows, measure(rows).mean) if has_gaps else rows
    return normalize(np.log1p(rows / log_unit(rows))) if temper else rows
