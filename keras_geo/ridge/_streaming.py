"""Ridge heads for more rows than fit in memory, whose features pass by in blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import linalg
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from keras_geo._data import Indices, Rows
from keras_geo.ridge._problem import Head, Matrix, TrainingSet, Tuned, relevance, tune
from keras_geo.ridge._ridge import gram, scale_columns, solve_penalised

# Up to this many columns, the normal equations are accumulated: 0.25 GB each in float32.
_DIRECT_COLUMNS = 8_192
# Up to this many, double precision costs less than computing the features.
_DOUBLE_COLUMNS = 512
_BLOCK_VALUES, _CACHED_VALUES = 16_000_000, 250_000_000
# Conjugate gradients stop at this relative residual, far below the error of any fit to data.
_TOLERANCE, _MOST_PASSES = 1e-4, 100
_PRECONDITIONER_RANK = 200


class StreamedRidge:
    """The same heads as `Ridge`, in memory that does not grow with the rows.

    Args:
        features: Computes the standardised features of any rows.
        size: The number of features.
        training: Gives the training set of any rows, without splits.
        parts: The rows to train on, those to hold out, and the others.
        screening: As for `Ridge`.
    """

    def __init__(
        self,
        features: Callable[[Indices], Rows],
        size: int,
        training: Callable[[Indices], TrainingSet],
        parts: tuple[Indices, Indices, Indices],
        screening: int,
    ) -> None:
        self._features, self._training, self._screening = features, training, screening
        self._size, self._parts = size, parts
        self._dtype = np.dtype(np.float64 if size <= _DOUBLE_COLUMNS else np.float32)
        self._cache: dict[tuple[int, int], Rows] = {}
        self._included = 0
        self._sums: list = [0.0] * 5
        self._products = np.zeros((size, size), self._dtype) if size <= _DIRECT_COLUMNS else None
        self._solution: NDArray | None = None

    def tune(self, penalty: float) -> Tuned:
        """Searches from `penalty`, with heads fitted to the rows to train on."""
        self._include(1)
        held = self._training(self._parts[1])
        held = held._replace(splits=[(self._parts[1][:0], np.arange(len(held.scores)))])
        tables = [table for _, table in self._blocks(1)]

        def predict(penalty: float) -> Matrix:
            kernel, bias = self._solve(penalty)
            return np.vstack([table @ kernel.astype(self._dtype) for table in tables]) + bias

        start = round(2 * math.log10(penalty)) / 2
        steps = (-1.0, 1.0) if self._products is None else (-1.0, 1.0, -0.5, 0.5)
        return tune(predict, held, self._dtype, start=start, steps=steps)

    def solve(self, penalty: float) -> Head:
        """Returns the head that is fitted to every row."""
        self._include(len(self._parts))
        return self._solve(penalty)

    def _blocks(self, *parts: int) -> Iterator[tuple[Indices, Rows]]:
        for part in parts:
            rows = self._parts[part]
            for block in (
                gen_batches(len(rows), min(_BLOCK_VALUES // self._size + 1, 20_000))
                if len(rows)
                else ()
            ):
                if (table := self._cache.get((part, block.start))) is None:
                    table = self._features(rows[block]).astype(self._dtype, copy=False)
                    room = _CACHED_VALUES - sum(cached.size for cached in self._cache.values())
                    if table.size <= room and (self._products is None or part == 1):
                        self._cache[part, block.start] = table
                yield rows[block], table

    def _include(self, count: int) -> None:
        """Adds the first `count` parts to the weighted sums of 1, x, x^2, y and xy."""
        for rows, table in self._blocks(*range(self._included, count)):
            training = self._training(rows)
            weights, scores = training.weights.astype(self._dtype), training.fitted
            weighted = (scores * weights[:, None]).astype(self._dtype)
            sums = (
                weights.sum(),
                weights @ table,
                weights @ (table * table),
                weighted.sum(0),
                weighted.T @ table,
            )
            self._sums = [
                old + np.asarray(new, float) for old, new in zip(self._sums, sums, strict=True)
            ]
            if self._products is not None:
                self._products += gram(scale_columns(table.T, np.sqrt(weights)))
        self._included = count

    def _solve(self, penalty: float) -> Head:
        total = self._sums[0]
        centre, squares, mean, products = (sums / total for sums in self._sums[1:])
        covariances, variances = (
            products - np.outer(mean, centre),
            np.maximum(squares - centre**2, 0),
        )
        factors = np.ones(self._size)
        if self._screening:
            factors = np.sqrt(
                np.sum(relevance(covariances, variances, squares) ** self._screening, 0)
            )
        shift, right = penalty * max(factors**2 @ variances, 1e-20), (covariances * factors).T
        if self._products is None:
            solution = self._iterate(centre, factors, shift, right)
        else:
            matrix = self._products / self._dtype.type(total)
            matrix -= np.outer(*[centre.astype(self._dtype)] * 2)
            matrix *= factors
            matrix *= factors[:, None]
            solution = solve_penalised(matrix, right, shift)
        kernel = solution * factors[:, None]
        return Head(kernel, mean - centre @ kernel)

    def _iterate(self, centre: Matrix, factors: Matrix, shift: float, right: Matrix) -> Matrix:
        """Solves by conjugate gradients, one pass over the rows a step."""

        def multiply(flat: NDArray) -> NDArray:
            kernel = flat.reshape(right.shape) * factors[:, None]
            total = -np.outer(centre, centre @ kernel)
            for rows, table in self._blocks(*range(self._included)):
                shares = self._training(rows).weights[:, None] / self._sums[0]
                total += table.T @ (table @ kernel.astype(self._dtype) * shares).astype(self._dtype)
            return (total * factors[:, None]).ravel() + shift * flat

        # The leading directions of one block are damped to the level of the rest (Frangella,
        # Tropp and Udell, 2023), which spares most passes on correlated columns.
        table = scale_columns(next(self._blocks(0))[1], factors)
        _, sizes, directions = randomized_svd(
            table, min(_PRECONDITIONER_RANK, *table.shape), random_state=0
        )
        eigenvalues = sizes[:, None] ** 2 / table.shape[0] + shift
        damping = eigenvalues[-1] / eigenvalues - 1

        def precondition(flat: NDArray) -> NDArray:
            return (
                flat + (directions.T @ (damping * (directions @ flat.reshape(right.shape)))).ravel()
            )

        operators = [
            linalg.LinearOperator((right.size,) * 2, f, dtype=float)
            for f in (multiply, precondition)
        ]
        self._solution, _ = linalg.cg(
            operators[0],
            right.ravel(),
            self._solution,
            rtol=_TOLERANCE,
            maxiter=_MOST_PASSES,
            M=operators[1],
        )
        return self._solution.reshape(right.shape)
