"""Reads the table that a geometry is learned from, or a summary of one that is too large."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._rows import Named, as_matrix, is_batched, sample_batches
from keras_geo.geometry._names import as_names

_DENSE_VALUES = 50_000_000
_SPARSE_VALUES = 20_000_000
_SMALL_VALUES = 1_000_000
_FEWEST_ROWS = 128
_MOST_ROWS = 10_000


class Table(NamedTuple):
    """Finite rows.

    Attributes:
        values: `(rows, columns)`.
        names: The columns' names, if they have any.
        reader: The matrix that makes these rows from those of `X`.
    """

    values: NDArray[np.float64]
    names: tuple[str, ...] | None
    reader: sparse.csr_array


def read_table(X: Any, *, mix: bool = False, center: bool = False) -> Table:
    """Returns all the rows of `X` or, of a large table, a random sample.

    A sample of sparse rows would miss the rare columns. With `mix`, every row is instead added
    to or taken from one of a few, which keeps the products between columns (a count sketch).
    With `center` too, those are the products of the columns less their means.
    """
    names = as_names(X.columns) if hasattr(X, "columns") else None
    X, names = X if isinstance(X, Named) else (X, names)
    X = sample_batches(X)[0] if is_batched(X) else as_matrix(X)
    if X.ndim != 2 or X.shape[0] < 2 or X.shape[1] < 1:
        raise ValueError(
            f"`X` must be a table of at least two rows, but it has shape {X.shape}. "
            "Pass one row per sample and one column per feature, as in `X.reshape(len(X), -1)`."
        )
    (count, size), thin = X.shape, sparse.issparse(X)
    budget = min(_SPARSE_VALUES, max(_SMALL_VALUES, count * size // 4)) if thin else _DENSE_VALUES
    wanted = np.clip(budget // size, _FEWEST_ROWS, _MOST_ROWS)
    random = np.random.default_rng(0)
    if thin and mix and count > wanted:
        signs, places = random.choice([-1.0, 1.0], count), random.permutation(count) % wanted
        reader = sparse.csr_array((signs, (places, np.arange(count))))
        values = (reader @ _checked(X, np.arange(count), names)).toarray()
        if center:
            values -= np.outer(reader.sum(axis=1), X.mean(axis=0, dtype=float))
            values *= (X.max(axis=0) != X.min(axis=0)).toarray()
        return Table(values, names, reader)
    rows = np.sort(random.permutation(count)[:wanted])
    values = _checked(X[rows], rows, names)
    reader = sparse.csr_array(
        (np.ones(len(rows)), (np.arange(len(rows)), rows)), (len(rows), count)
    )
    return Table(values.toarray() if thin else values, names, reader)


def _checked(values: Any, rows: NDArray[np.intp], names: tuple[str, ...] | None) -> Any:
    try:
        values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"`X` must hold only numbers ({error}). Leave out names, ids and labels, "
            "and fill in missing values."
        ) from None
    if not np.isfinite(values.data if sparse.issparse(values) else values).all():
        entries = sparse.coo_array(values)
        wrong = np.isfinite(entries.data).argmin()
        value, column = entries.data[wrong], entries.col[wrong]
        raise ValueError(
            f"`X` is {'NaN' if np.isnan(value) else value} in row {rows[entries.row[wrong]]} of "
            f"column {repr(names[column]) if names else column}. "
            "Fill in such values first, for example with `sklearn.impute.SimpleImputer`."
        )
    return values
