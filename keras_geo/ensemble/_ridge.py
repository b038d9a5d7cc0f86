"""Ridge heads, solved exactly, with the penalty chosen on held-out rows."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.utils.extmath import safe_sparse_dot

from keras_geo.ensemble._features import Table
from keras_geo.ensemble._targets import Matrix, Rows, Sample

# Penalties are powers of ten, as a share of the features' total variance.
_FIRST, _HIGHEST = -3.0, 1.0
_LOWEST = {np.dtype(np.float32): -6.5, np.dtype(np.float64): -9.0}
_LEAST_GAIN = 1e-3
# Products of up to this many multiplications are taken in double precision.
_SMALL_PRODUCT = 1_000_000_000


class Head(NamedTuple):
    """A linear map from features to scores."""

    kernel: Matrix
    bias: Matrix


class Ridge:
    """Fits `sample.fitted` from the columns of `table`.

    With a `screening` above 0, each column counts as its squared correlation with the scores,
    to that power. The correlation is measured anew in each split.

    Args:
        table: One row for each of the sample's.
        sample: The scores, the rows' weights and the inner splits.
    """

    def __init__(self, table: Table, sample: Sample) -> None:
        self._table, self._sample = table, sample
        self._rows = [*(train for train, _ in sample.splits), np.arange(table.shape[0])]

    def search(self, screening: int = 0) -> tuple[float, Matrix, dict[float, float]]:
        """Returns the best penalty, its held-out scores, and the loss of each that was tried."""
        if not self._sample.splits:
            return 10**_FIRST, self._sample.scores[:0], {}
        systems = [self._system(split, screening) for split in range(len(self._sample.splits))]
        lowest = _LOWEST[systems[0].dtype]
        scores: dict[float, Matrix] = {}
        losses: dict[float, float] = {}

        def loss(power: float) -> float:
            if power not in losses:
                outputs = np.vstack([system.predict(10**power) for system in systems])
                scores[power] = self._sample.restore(outputs)
                losses[power] = self._sample.loss(scores[power])
            return losses[power]

        best = _FIRST
        for step in (-1.0, 1.0, -0.5, 0.5):
            while lowest <= best + step <= _HIGHEST:
                if not loss(best + step) < (1 - _LEAST_GAIN) * loss(best):
                    break
                best += step
        return 10**best, scores[best], {10**power: losses[power] for power in sorted(losses)}

    def solve(self, penalty: float, screening: int = 0) -> Head:
        """Returns the head that is fitted to every row."""
        return self._system(len(self._sample.splits), screening).head(penalty)

    def _system(self, split: int, screening: int) -> _System:
        rows, splits = self._rows[split], self._sample.splits
        held = splits[split][1] if split < len(splits) else rows[:0]
        if not screening:
            return _System(*self._plain, self._sample, rows, held, None)
        factors = np.sqrt(np.sum(self._fits[split] ** screening, axis=0))
        kept = np.flatnonzero(factors > 1e-3 * factors.max()) if factors.any() else np.arange(1)
        table = _scale(self._columns[kept].T, factors[kept])
        return _System(table, _gram(table), self._sample, rows, held, (kept, factors))

    @cached_property
    def _plain(self) -> tuple[Table, NDArray | None]:
        table = _precise(self._table, products=1)
        return table, _gram(table)

    @cached_property
    def _columns(self) -> Table:
        """The table with a row per column, from which the kept ones are quick to take."""
        columns = _precise(self._table, products=3 * len(self._rows)).T
        return columns.tocsr() if sparse.issparse(columns) else np.ascontiguousarray(columns)

    @cached_property
    def _fits(self) -> NDArray:
        """`(splits, scores, columns)`: squared correlations, as shares of each score's best."""
        table, fitted = self._columns.T, self._sample.fitted
        shares = np.zeros((len(self._rows), len(fitted)), table.dtype)
        for own, rows in zip(shares, self._rows, strict=True):
            own[rows] = self._sample.weights[rows] / self._sample.weights[rows].sum()
        squares = shares @ (table * table)
        variances = squares - (shares @ table) ** 2
        scores = (fitted.T - (shares @ fitted)[..., None]) * shares[:, None]
        covariances = scores.reshape(-1, len(fitted)).astype(table.dtype) @ table
        fits = covariances.reshape(*scores.shape[:2], -1) ** 2
        fits /= np.where(variances > 1e-5 * squares, variances, np.inf)[:, None]
        return fits / np.maximum(fits.max(2, keepdims=True), 1e-30)


class _System:
    """The centred normal equations of some rows: between rows if `gram` is given, else columns."""

    def __init__(
        self,
        table: Table,
        gram: NDArray | None,
        sample: Sample,
        rows: Rows,
        held: Rows,
        screen: tuple[Rows, Matrix] | None,
    ) -> None:
        self._dual, self._screen = gram is not None, screen
        # Only a head needs the table, and ten screened copies of it would fill the memory.
        self._table: Table = None if held.size else table
        self.dtype = table.dtype
        self._basis = table[held] if gram is None else gram[held].take(rows, axis=1)
        self._mean = np.average(sample.fitted[rows], 0, sample.weights[rows])
        self._shares = (sample.weights[rows] / sample.weights[rows].sum()).astype(table.dtype)
        self._roots = np.sqrt(self._shares)[:, None]
        self._right = self._roots * (sample.fitted[rows] - self._mean).astype(table.dtype)
        if gram is None:
            weighted = _scale(table[rows].T, self._roots[:, 0])
            self._centre = weighted @ self._roots[:, 0]
            self._matrix = _dense_product(weighted)
            self._matrix -= np.outer(self._centre, self._centre)
            self._right = weighted @ self._right
        else:
            self._matrix = gram[rows].take(rows, axis=1)
            self._centre = self._matrix @ self._shares
            self._matrix -= self._centre[:, None]
            self._matrix -= self._centre - self._shares @ self._centre
            self._matrix *= self._roots
            self._matrix *= self._roots.T
        # Where the rows are all alike, only rounding is left, and it may be negative.
        noise = np.abs(self._centre).max() ** (1 if gram is not None else 2) * 1e-3
        self._variance = float(max(np.trace(self._matrix), noise, 1e-20))

    def predict(self, penalty: float) -> Matrix:
        """Returns the scores of the held-out rows."""
        solution = self._solve(penalty)
        return self._basis @ solution - self._centre @ solution + self._mean

    def head(self, penalty: float) -> Head:
        """Returns the head of a system that holds no row out."""
        kernel = solution = self._solve(penalty)
        if self._dual:
            kernel = self._table.T @ solution
        bias = self._mean - self._centre @ solution
        if self._screen is None:
            return Head(kernel, bias)
        kept, factors = self._screen
        whole = np.zeros((len(factors), len(bias)))
        whole[kept] = kernel * factors[kept, None]
        return Head(whole, bias)

    def _solve(self, penalty: float) -> Matrix:
        matrix = self._matrix.copy()
        matrix.flat[:: len(matrix) + 1] += penalty * self._variance
        solve = linalg.get_lapack_funcs("posv", [matrix])
        _, solution, failed = solve(matrix.T, self._right, lower=True, overwrite_a=True)
        if failed:
            return self._solve(10 * penalty)  # The penalty was below the rounding errors.
        if not self._dual:
            return solution
        solution = solution * self._roots
        return solution - np.outer(self._shares, solution.sum(0))


def _precise(table: Table, *, products: int) -> Table:
    small = products * table.shape[0] * table.shape[1] * min(table.shape) <= _SMALL_PRODUCT
    return table.astype(np.float64 if small else np.float32, copy=False)


def _gram(table: Table) -> NDArray | None:
    """Returns the products of all pairs of rows, unless those of the columns are fewer."""
    return _dense_product(table) if table.shape[0] <= table.shape[1] else None


def _dense_product(table: Table) -> NDArray:
    if sparse.issparse(table):
        return safe_sparse_dot(table, table.T, dense_output=True)
    return table @ table.T


def _scale(table: Table, factors: Matrix) -> Table:
    """Multiplies each column by its factor."""
    scaled = table * factors.astype(table.dtype)
    return sparse.csr_array(scaled) if sparse.issparse(scaled) else scaled
