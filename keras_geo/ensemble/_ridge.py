"""Ridge heads, solved exactly, with the penalty chosen on held-out rows."""

from __future__ import annotations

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

    Args:
        table: One row for each of the sample's.
        sample: The scores, the rows' weights and the inner splits.
        screening: Each column counts as its squared correlation with the scores, to this
            power. The correlation is measured anew in each split. At 0 all count alike.
    """

    def __init__(self, table: Table, sample: Sample, screening: int = 0) -> None:
        small = table.shape[0] * table.shape[1] * min(table.shape) <= _SMALL_PRODUCT
        self._table = table.astype(np.float64 if small else np.float32, copy=False)
        self._sample, self._screening = sample, screening
        self._gram = None if screening else _gram(self._table)

    def search(self) -> tuple[float, Matrix, dict[float, float]]:
        """Returns the best penalty, its held-out scores, and the loss of each that was tried."""
        systems = [(self._system(train), held) for train, held in self._sample.splits]
        if not systems:
            return 10**_FIRST, self._sample.scores[:0], {}
        scores: dict[float, Matrix] = {}
        losses: dict[float, float] = {}

        def loss(power: float) -> float:
            if power not in losses:
                outputs = np.vstack([s.predict(10**power, held) for s, held in systems])
                scores[power] = self._sample.restore(outputs)
                losses[power] = self._sample.loss(scores[power])
            return losses[power]

        best = _FIRST
        for step in (-1.0, 1.0, -0.5, 0.5):
            while _LOWEST[self._table.dtype] <= best + step <= _HIGHEST and loss(best + step) < (
                1 - _LEAST_GAIN
            ) * loss(best):
                best += step
        return 10**best, scores[best], {10**power: losses[power] for power in sorted(losses)}

    def solve(self, penalty: float) -> Head:
        """Returns the head that is fitted to every row."""
        return self._system(np.arange(self._table.shape[0])).head(penalty)

    def _system(self, rows: Rows) -> _System:
        if not self._screening:
            return _System(self._table, self._gram, self._sample, rows, None)
        factors = self._factors(rows)
        kept = np.flatnonzero(factors > 1e-3 * factors.max()) if factors.any() else np.arange(1)
        table = _scale(self._table[:, kept], factors[kept])
        return _System(table, _gram(table), self._sample, rows, (kept, factors))

    def _factors(self, rows: Rows) -> Matrix:
        """Returns what to multiply each column by, so that each score's best columns lead."""
        table, dtype = self._table[rows], self._table.dtype
        shares = self._sample.weights[rows] / self._sample.weights[rows].sum()
        scores = self._sample.fitted[rows] - shares @ self._sample.fitted[rows]
        squares = shares.astype(dtype) @ (table * table)
        variances = squares - (shares.astype(dtype) @ table) ** 2
        covariances = table.T @ (scores * shares[:, None]).astype(dtype)
        fits = covariances**2 / np.where(variances > 1e-5 * squares, variances, np.inf)[:, None]
        return np.sqrt(((fits / np.maximum(fits.max(0), 1e-30)) ** self._screening).sum(1))


class _System:
    """The centred normal equations of some rows: between rows if `gram` is given, else columns."""

    def __init__(
        self,
        table: Table,
        gram: NDArray | None,
        sample: Sample,
        rows: Rows,
        screen: tuple[Rows, Matrix] | None,
    ) -> None:
        self._table, self._gram, self._rows, self._screen = table, gram, rows, screen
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

    def predict(self, penalty: float, rows: Rows) -> Matrix:
        solution = self._solve(penalty)
        basis = self._table[rows] if self._gram is None else self._gram[rows][:, self._rows]
        return basis @ solution - self._centre @ solution + self._mean

    def head(self, penalty: float) -> Head:
        kernel = solution = self._solve(penalty)
        if self._gram is not None:
            by_row = np.zeros((self._table.shape[0], solution.shape[1]), solution.dtype)
            by_row[self._rows] = solution
            kernel = self._table.T @ by_row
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
        try:
            factor = linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        except linalg.LinAlgError:
            return self._solve(10 * penalty)  # The penalty was below the rounding errors.
        solution = linalg.cho_solve(factor, self._right, check_finite=False)
        if self._gram is None:
            return solution
        solution = solution * self._roots
        return solution - np.outer(self._shares, solution.sum(0))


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
