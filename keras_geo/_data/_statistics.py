"""The mean, deviation and range of each column, and which columns are constant."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from keras_geo._checks import MIN_SCALE
from keras_geo._data._sampling import sample_indices
from keras_geo._data._tables import Rows, Table, blocks

# A deviation of two or three float32 rounding steps counts as none.
_ROUNDING = 3e-7


class Statistics(NamedTuple):
    """One value per column, over the values that are not missing. `known` counts those."""

    known: NDArray[np.float64]
    mean: NDArray[np.float64]
    variance: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    @property
    def deviation(self) -> NDArray[np.float64]:
        """The standard deviation, which is exactly 0 for a constant or empty column."""
        deviation = np.sqrt(self.variance)
        return deviation * (deviation > _ROUNDING * np.abs(self.mean) + MIN_SCALE)

    @property
    def typical(self) -> float:
        """The median deviation of the columns that vary."""
        deviation = self.deviation
        return float(np.median(deviation[deviation > 0])) if deviation.any() else 1.0

    @property
    def scale(self) -> NDArray[np.float64]:
        """The deviation, or for a constant the typical one, which keeps a change in proportion."""
        deviation = self.deviation
        fallback = np.maximum(self.typical, _ROUNDING * np.abs(self.mean))
        return np.where(deviation > 0, deviation, fallback)

    def map(self, function: Callable[[NDArray], NDArray]) -> Statistics:
        return Statistics(*map(function, self))

    def pooled(self, shape: tuple[int, ...], axes: tuple[int, ...]) -> Statistics:
        """Lays the columns out in `shape`, and merges those along `axes`, which get size 1."""
        count, mean, variance, low, high = self.map(lambda values: values.reshape(shape))
        total = count.sum(axes, keepdims=True)
        shares = count / np.maximum(total, 1)
        overall = np.sum(shares * mean, axes, keepdims=True)
        variance = np.sum(shares * (variance + (mean - overall) ** 2), axes, keepdims=True)
        low, high = (
            np.fmin.reduce(low, axes, keepdims=True),
            np.fmax.reduce(high, axes, keepdims=True),
        )
        return Statistics(total, overall, variance, low, high)


def measure(rows: Rows | Iterable[Rows]) -> Statistics:
    """Measures a table, or an iterator over its parts, in flat memory."""
    parts = (rows[block] for block in blocks(rows)) if hasattr(rows, "shape") else rows  # type: ignore[index]
    found = None
    for part in parts:
        new = _measure_sparse(part) if sparse.issparse(part) else _measure_dense(part)
        if found is not None:
            both = Statistics(*map(np.stack, zip(found, new, strict=True)))
            new = both.pooled((2, -1), (0,)).map(np.ravel)
        found = new
    assert found is not None
    return found


def fill_means(rows: Rows, means: NDArray) -> Rows:
    """Gives each NaN its column's mean, in place. For methods that have no geometry."""
    values = rows.data if sparse.issparse(rows) else rows
    missing = np.isnan(values)
    if missing.any():
        columns = rows.indices[missing] if sparse.issparse(rows) else missing.nonzero()[1]
        values[missing] = means[columns]
    return rows


def check_precision(name: str, table: Table, y: NDArray | None = None) -> None:
    """Refuses a column whose variation float32 would round away, unless it is mere jitter.

    Jitter is tiny beside the other columns, and unrelated to the targets `y`.
    """
    if table.rows.dtype.itemsize < 4 or table.rows.dtype == np.float32:
        return
    sampled = sample_indices(table.rows.shape[0], 2_000)
    rows = table.rows[sampled]
    found = measure(rows)
    deviation, size = np.sqrt(found.variance), np.abs(found.mean)
    # Below the first bound is float64's own rounding. Above the second, float32 loses under 3%.
    for column in np.flatnonzero((deviation > 1e-14 * size) & (deviation < 2e-6 * size)):
        values = rows[:, [column]]
        values = (values.toarray() if sparse.issparse(values) else values).ravel().astype(float)
        known = ~np.isnan(values)
        if np.std(values[known].astype(np.float32) - values[known]) < 0.03 * deviation[column]:
            continue
        is_tiny = found.deviation.any() and deviation[column] < 1e-4 * found.typical
        if is_tiny and y is not None and not _related(values[known], y[sampled][known]):
            continue
        offset = f"{found.low[column]:.17g}"
        where = f"Column {repr(table.names[column]) if table.names else column} of {name}"
        raise ValueError(
            f"{where} varies by only {deviation[column]:.3g} around {found.mean[column]:.6g}, "
            "which a model cannot resolve, because it computes in float32. Subtract the offset "
            f"({offset}) from it, here and in new data."
        )


def _related(values: NDArray, y: NDArray) -> bool:
    """Whether any target differs between the quartiles of `values`."""
    quartiles = stats.rankdata(values, "min") * 4 // (len(values) + 1)
    for target in y.reshape(len(y), -1).T:
        parts = [target[quartiles == quartile] for quartile in np.unique(quartiles)]
        if len(parts) > 1 and np.ptp(target * 1.0) and stats.kruskal(*parts).pvalue < 0.01:
            return True
    return False


def _measure_dense(rows: NDArray) -> Statistics:
    values = rows.astype(np.float64)
    count, total = np.full(rows.shape[1], float(len(rows))), values.sum(0)
    low, high = (extreme.reduce(rows, 0).astype(float) for extreme in (np.fmin, np.fmax))
    if has_gaps := np.isnan(total).any():
        count, total = count - np.isnan(values).sum(0), np.nansum(values, 0)
    mean = total / np.maximum(count, 1)
    values -= mean
    values = np.nan_to_num(values, copy=False) if has_gaps else values
    variance = np.einsum("ij,ij->j", values, values) / np.maximum(count, 1)
    return Statistics(count, mean, variance, low, high)


def _measure_sparse(rows: sparse.csr_array) -> Statistics:
    size, known = rows.shape[1], ~np.isnan(rows.data)
    values, columns = rows.data[known].astype(float), rows.indices[known]
    zeros = rows.shape[0] - np.bincount(rows.indices, minlength=size)
    count = zeros + np.bincount(columns, minlength=size).astype(float)
    mean = np.bincount(columns, values, size) / np.maximum(count, 1)
    squares = np.bincount(columns, (values - mean[columns]) ** 2, size) + zeros * mean**2
    low, high = np.where(zeros > 0, 0, np.nan), np.where(zeros > 0, 0, np.nan)
    np.fmin.at(low, columns, values)
    np.fmax.at(high, columns, values)
    return Statistics(count, mean, squares / np.maximum(count, 1), low, high)
