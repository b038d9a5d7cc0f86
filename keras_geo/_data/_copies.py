"""Finds rows with equal features, which must stay on one side of every split."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._data._sampling import sample_indices
from keras_geo._data._tables import Indices, Rows, blocks

# A table of settings has each row, or each value of a column, this many times on average.
_REPEATS = 5
# With fewer distinct rows than this, holding some out leaves too little to learn from.
_FEW_DISTINCT = 16
# A full factorial design scores 1 and one-hot columns 0.37; two continuous columns 1 / rows.
_LEAST_COVERAGE = 0.1


def find_copies(rows: Rows, counted: Indices | None = None) -> tuple[Indices, bool]:
    """Numbers the distinct rows, in an order that depends on their values alone.

    Returns:
        Each row's number, and whether equal rows among the `counted` are copies of one sample.
        They are not in a table of settings, such as doses or one-hot categories, which new rows
        will repeat.
    """
    numbers = np.unique(_hashes(rows), axis=0, return_inverse=True)[1].ravel()
    counted = np.arange(len(numbers)) if counted is None else counted
    distinct, count = counted[np.unique(numbers[counted], return_index=True)[1]], len(counted)
    if len(distinct) == count or (
        len(distinct) < _FEW_DISTINCT and count >= _REPEATS * len(distinct)
    ):
        return numbers, False
    return numbers, not _are_settings(rows, distinct, count)


def merge_copies(keys: NDArray, weights: NDArray[np.float64]) -> tuple[Indices, NDArray]:
    """Returns one row for each distinct row of `keys` that has weight, and the summed weights."""
    _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    merged = np.zeros_like(weights)
    merged[first] = np.bincount(inverse.ravel(), weights)
    return first[merged[first] > 0], merged


def _are_settings(rows: Rows, distinct: Indices, count: int) -> bool:
    """Whether the `distinct` rows cover much of what their columns' values can combine to."""
    sampled = np.sort(distinct[sample_indices(len(distinct), 20_000)])
    # A row with many rare values has no chance, and a few rows tell that cheaply.
    for indices in (sampled[:: max(1, len(sampled) // 50)], sampled):
        step = next(blocks(rows)).stop
        parts = [
            sparse.csr_array(_mix(rows[indices[k : k + step]]))
            for k in range(0, len(indices), step)
        ]
        chances, most_values = _chances(sparse.vstack(parts, "coo"))
        if chances.mean() * len(distinct) < _LEAST_COVERAGE:
            return False
    return _REPEATS * most_values <= count


def _chances(cells: sparse.coo_array) -> tuple[NDArray, int]:
    """Returns each row's probability if columns were independent, and a column's most values."""
    count, size = cells.shape
    pairs = cells.data ^ cells.col.astype(np.uint64)
    _, first, inverse, uses = np.unique(pairs, True, True, True)
    zeros = count - np.bincount(cells.col, minlength=size)
    log_zero = np.log(np.maximum(zeros, 1) / count)
    logs = np.bincount(cells.row, np.log(uses[inverse] / count) - log_zero[cells.col], count)
    values = np.bincount(cells.col[first], minlength=size) + (zeros > 0)
    return np.exp(logs + log_zero.sum()), int(values.max())


def _hashes(rows: Rows) -> NDArray[np.uint64]:
    """Returns two hashes of each row. The first does not depend on the order of the columns."""
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) | 1
    hashes = np.empty((rows.shape[0], 2), np.uint64)
    for block in blocks(rows):
        mixed = _mix(rows[block])
        hashes[block] = np.column_stack([mixed @ np.ones_like(factors), mixed @ factors])
    return hashes


def _mix(rows: Rows) -> Rows:
    """Scatters the bits of each float32 value over 64, and leaves 0 as it is."""
    if sparse.issparse(rows):
        return sparse.csr_array((_mix(rows.data), rows.indices, rows.indptr), rows.shape)
    # Adding 0 makes -0.0 equal to 0.0, and a NaN can have any of many bit patterns.
    values = rows.astype(np.float32) + np.float32(0)
    values[np.isnan(values)] = np.nan
    bits = values.view(np.uint32).astype(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(29)
    return bits
