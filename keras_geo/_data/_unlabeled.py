"""Rows that have no target."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from keras_geo._data._sampling import sample_indices
from keras_geo._data._tables import Rows, Table, as_dense, read_table

# More rows than these tell little more about how the columns vary together.
_FEWEST_ROWS, _MOST_ROWS, _SAMPLED_VALUES = 500, 8_000, 50_000_000


def read_unlabeled(unlabeled: Any, table: Table) -> Rows | None:
    """Returns a sample of the rows, with the columns of `table`, or None if there are none."""
    if unlabeled is None or np.shape(getattr(unlabeled, "rows", unlabeled))[:1] == (0,):
        return None
    try:
        rows, shape, _ = read_table(unlabeled, fitted_names=table.names or ())
    except ValueError as error:
        raise ValueError(f"In `unlabeled`: {error}") from error
    is_flat = 1 in (len(shape), len(table.shape))
    if shape != table.shape and not (is_flat and math.prod(shape) == math.prod(table.shape)):
        raise ValueError(
            f"`unlabeled` has samples of shape {shape}, but X has {table.shape}. Pass more rows "
            "with the same columns, and no target."
        )
    count = np.clip(_SAMPLED_VALUES * rows.shape[0] // max(rows.size, 1), _FEWEST_ROWS, _MOST_ROWS)
    return rows[sample_indices(rows.shape[0], count)]


def with_unlabeled(rows: Rows, unlabeled: Rows | None) -> Rows:
    """Appends any unlabelled rows. The result is sparse if `rows` is."""
    if unlabeled is None:
        return rows
    if sparse.issparse(rows):
        return sparse.csr_array(sparse.vstack([rows, sparse.csr_array(unlabeled)]))
    return np.vstack([rows, as_dense(unlabeled, np.result_type(unlabeled.dtype, np.float32))])
