"""Ridge heads, solved exactly, with the penalty chosen on held-out rows."""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage, sparse
from sklearn.utils.extmath import safe_sparse_dot
from threadpoolctl import ThreadpoolController

from keras_geo._data import Indices, Rows
from keras_geo.ridge._problem import FIRST_POWER, Head, Matrix, TrainingSet, Tuned, relevance, tune

# Products of up to this many multiplications are taken in double precision.
_SMALL_PRODUCT = 1_000_000_000
# A column whose screening factor is under this share of the largest is left out.
_NEGLIGIBLE_FACTOR = 1e-3
_MANY_ROWS = 2_000
# The penalty of each round of reweighting, and the width of a band as a share of the columns.
_REWEIGHTINGS, _BAND = (1e-2, 1e-3, 1e-4, 1e-5), 0.005
# Below 1, a column that one fit passes over can still come back.
_POWER = 0.75

_controller = cache(ThreadpoolController)


def limit_threads(rows: int) -> Any:
    """Returns a context in which BLAS has one thread, unless there are many rows.

    NumPy and SciPy each have a pool whose idle threads spin, so short calls that alternate
    between them are faster without either: by a third on an idle machine, and more on a busy one.
    """
    return _controller().limit(limits=1 if rows < _MANY_ROWS else None, user_api="blas")


class Ridge:
    """Fits `training.fitted` from the columns of `table`.

    With a `screening` above 0, each column counts as its squared correlation with the scores,
    to that power. The correlation is measured anew in each split.

    Args:
        table: One row for each of the training set's.
        training: The scores, the rows' weights and the inner splits.
    """

    def __init__(self, table: Rows, training: TrainingSet) -> None:
        self._table, self._training = table, training
        self._rows = [*(train for train, _ in training.splits), np.arange(table.shape[0])]

    def tune(self, screening: int = 0) -> Tuned:
        if not self._training.splits:
            return Tuned(10**FIRST_POWER, self._training.scores[:0], {})
        systems = [self._system(split, screening) for split in range(len(self._training.splits))]
        return tune(
            lambda penalty: np.vstack([system.predict(penalty) for system in systems]),
            self._training,
            systems[0].dtype,
        )

    def solve(self, penalty: float, screening: int = 0) -> Head:
        """Returns the head that is fitted to every row."""
        return self._system(len(self._training.splits), screening).head(penalty)

    def _system(self, split: int, screening: int) -> _System:
        rows, splits = self._rows[split], self._training.splits
        held = splits[split][1] if split < len(splits) else rows[:0]
        if (factors := self._factors(split, screening)) is None:
            return _System(*self._plain, self._training, rows, held, None)
        kept = (
            np.flatnonzero(factors > _NEGLIGIBLE_FACTOR * factors.max())
            if factors.any()
            else np.arange(1)
        )
        table = scale_columns(self._columns[kept].T, factors[kept])
        return _System(table, _row_products(table), self._training, rows, held, (kept, factors))

    def _factors(self, split: int, screening: int) -> NDArray | None:
        """Returns what each column is multiplied by in a split, unless all count alike."""
        return np.sqrt(np.sum(self._relevance[split] ** screening, axis=0)) if screening else None

    @cached_property
    def _plain(self) -> tuple[Rows, NDArray | None]:
        table = _precise(self._table, products=1)
        return table, _row_products(table)

    @cached_property
    def _columns(self) -> Rows:
        """The table with a row per column, from which the kept ones are quick to take."""
        columns = _precise(self._table, products=3 * len(self._rows)).T
        return columns.tocsr() if sparse.issparse(columns) else np.ascontiguousarray(columns)

    @cached_property
    def _relevance(self) -> NDArray:
        """`(splits, scores, columns)`: squared correlations, as shares of each score's best."""
        table, fitted = self._columns.T, self._training.fitted
        shares = np.zeros((len(self._rows), len(fitted)), table.dtype)
        for split_shares, rows in zip(shares, self._rows, strict=True):
            split_shares[rows] = self._training.weights[rows] / self._training.weights[rows].sum()
        squares = shares @ (table * table)
        variances = squares - (shares @ table) ** 2
        scores = (fitted.T - (shares @ fitted)[..., None]) * shares[:, None]
        covariances = scores.reshape(-1, len(fitted)).astype(table.dtype) @ table
        return relevance(covariances.reshape(*scores.shape[:2], -1), variances, squares)


class ReweightedRidge(Ridge):
    """Multiplies each column by the size of its weight in the fit before, a few times over.

    That drops the columns which the others make needless, as the adaptive lasso does (Zou, 2006).

    Args:
        table: A dense table.
        training: As for `Ridge`.
        smooth: Whether neighbouring columns share their sizes, so that whole bands are kept.
    """

    def __init__(self, table: Rows, training: TrainingSet, *, smooth: bool) -> None:
        super().__init__(table, training)
        self._spread = table.shape[1] * _BAND if smooth else 0.0

    def _factors(self, split: int, screening: int) -> NDArray:
        rows, table = self._rows[split], self._columns.T
        factors, kept = np.ones(table.shape[1], table.dtype), np.arange(table.shape[1])
        for penalty in _REWEIGHTINGS:
            scaled = table[:, kept] * factors[kept]
            system = _System(
                scaled, _row_products(scaled), self._training, rows, rows[:0], (kept, factors)
            )
            sizes = np.sum(system.head(penalty).kernel ** 2, axis=1)
            sizes = ndimage.gaussian_filter(sizes, self._spread)
            factors = ((sizes / (sizes.max() or 1)) ** (_POWER / 2)).astype(table.dtype)
            kept = np.flatnonzero(factors >= _NEGLIGIBLE_FACTOR * factors.max())
        return factors


class _System:
    """The centred normal equations of some rows: dual if `row_products` is given."""

    def __init__(
        self,
        table: Rows,
        row_products: NDArray | None,
        training: TrainingSet,
        rows: Indices,
        held: Indices,
        screen: tuple[Indices, Matrix] | None,
    ) -> None:
        self._dual, self._screen = row_products is not None, screen
        # Only a head needs the table, and ten screened copies of it would fill the memory.
        self._table: Rows = None if held.size else table
        self.dtype, self._rows = table.dtype, rows
        self._basis = table[held] if row_products is None else row_products[held].take(rows, axis=1)
        self._mean = np.average(training.fitted[rows], 0, training.weights[rows])
        self._shares = (training.weights[rows] / training.weights[rows].sum()).astype(table.dtype)
        self._roots = np.sqrt(self._shares)[:, None]
        self._right = self._roots * (training.fitted[rows] - self._mean).astype(table.dtype)
        if row_products is None:
            weighted = scale_columns(table[rows].T, self._roots[:, 0])
            self._centre = weighted @ self._roots[:, 0]
            self._matrix = gram(weighted)
            self._matrix -= np.outer(self._centre, self._centre)
            self._right = weighted @ self._right
        else:
            self._matrix = row_products[rows].take(rows, axis=1)
            self._centre = self._matrix @ self._shares
            self._matrix -= self._centre[:, None]
            self._matrix -= self._centre - self._shares @ self._centre
            self._matrix *= self._roots
            self._matrix *= self._roots.T
        # Where the rows are all alike, only rounding is left, and it may be negative.
        noise = np.abs(self._centre).max() ** (1 if row_products is not None else 2) * 1e-3
        self._variance = float(max(np.trace(self._matrix), noise, 1e-20))

    def predict(self, penalty: float) -> Matrix:
        """Returns the scores of the held-out rows."""
        solution = self._solve(penalty)
        return self._basis @ solution - self._centre @ solution + self._mean

    def head(self, penalty: float) -> Head:
        """Returns the head of a system that holds no row out."""
        kernel = solution = self._solve(penalty)
        if self._dual:
            # The table may hold rows that were not fitted.
            spread = np.zeros((self._table.shape[0], solution.shape[1]), solution.dtype)
            spread[self._rows] = solution
            kernel = self._table.T @ spread
        bias = self._mean - self._centre @ solution
        if self._screen is None:
            return Head(kernel, bias)
        kept, factors = self._screen
        whole = np.zeros((len(factors), len(bias)))
        whole[kept] = kernel * factors[kept, None]
        return Head(whole, bias)

    def _solve(self, penalty: float) -> Matrix:
        solution = solve_penalised(self._matrix, self._right, penalty * self._variance)
        if not self._dual:
            return solution
        solution = solution * self._roots
        return solution - np.outer(self._shares, solution.sum(0))


def solve_penalised(matrix: NDArray, right: NDArray, shift: float) -> NDArray:
    """Solves `(matrix + shift * I) @ x = right` by Cholesky's method."""
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += shift
    solve = linalg.get_lapack_funcs("posv", [shifted])
    _, solution, failed = solve(shifted.T, right, lower=True, overwrite_a=True)
    # It fails where the shift is below the rounding errors.
    return solve_penalised(matrix, right, 10 * shift) if failed else solution


def _precise(table: Rows, *, products: int) -> Rows:
    small = products * table.shape[0] * table.shape[1] * min(table.shape) <= _SMALL_PRODUCT
    return table.astype(np.float64 if small else np.float32, copy=False)


def _row_products(table: Rows) -> NDArray | None:
    """Returns the products of all pairs of rows, unless those of the columns are fewer."""
    return gram(table) if table.shape[0] <= table.shape[1] else None


def gram(table: Rows) -> NDArray:
    """Returns `table @ table.T` as an array."""
    if sparse.issparse(table):
        return safe_sparse_dot(table, table.T, dense_output=True)
    return table @ table.T


def scale_columns(table: Rows, factors: Matrix) -> Rows:
    """Multiplies each column by its factor."""
    scaled = table * factors.astype(table.dtype)
    return sparse.csr_array(scaled) if sparse.issparse(scaled) else scaled
