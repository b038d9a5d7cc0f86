"""The search that the families of paths propose their features to."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from keras_geo._data import Rows
from keras_geo.estimators._signals import Signals
from keras_geo.geometry import Layout
from keras_geo.linear import FEW_ROWS, Candidate, LinearSearch
from keras_geo.preprocessing import COMMON, Features, Steps, dense, preprocess
from keras_geo.ridge import Ridge, TrainingSet

# Random features read this many principal components: fewer if the projection would be too big.
_COMPONENTS, _PROJECTION_WEIGHTS = 256, 8_000_000
# Fewer random features make a noisy kernel, and more cost time without a gain.
_FEWEST_UNITS, _MOST_UNITS, _UNITS_PER_ROW = 2_048, 6_144, 4
# Features are built on only if their loss is within this factor of the best geometric one's.
_PROMISING = 1.6


class Options(NamedTuple):
    """What an estimator's parameters ask of the search."""

    steps: Steps | None
    paths: str
    width: float
    progress: Callable[[str], object]


class Search(LinearSearch):
    """What the families of paths share: the data, and the ways to fit a head.

    Attributes:
        steps: The preprocessing for geometric paths, which the first family chooses.
    """

    def __init__(
        self,
        columns: Features,
        training: TrainingSet,
        layout: Layout,
        options: Options,
        random: np.random.Generator,
        zero: float | None,
    ) -> None:
        super().__init__(columns, training, layout, options.progress)
        self.options, self.random, self._zero = options, random, zero
        self.steps: Steps = ()

    def on_block(self, columns: Features, layout: Layout, steps: Steps | None) -> Search:
        """Returns a new search of the same rows, on some of the columns."""
        options = self.options._replace(steps=steps)
        return Search(columns, self.training, layout, options, self.random, self._zero)

    @cached_property
    def prepared_pool(self) -> Features:
        """The columns after `steps`, on any unlabelled rows too."""
        return preprocess(self.pool, self.steps, self.layout)

    @cached_property
    def prepared(self) -> Features:
        """The columns after `steps`."""
        return self.labelled(self.prepared_pool)

    def named(self, name: str) -> str:
        """Adds `steps` to the name of features that were made from `prepared`."""
        return f"{name} ({', '.join(self.steps)})" if self.steps else name

    @cached_property
    def signals(self) -> Signals:
        return Signals(self.prepared, self.layout, self.random, self.options.width)

    @property
    def is_few_labels(self) -> bool:
        """Whether a few rows of a series are classified, which filters nearly always do best."""
        is_series = sum(factor.is_ordered for factor in self.layout.geometry.factors) == 1
        return self.is_small and is_series and self.training.has_classes

    @property
    def units(self) -> int:
        """How many random features a layer has."""
        usual = np.clip(_UNITS_PER_ROW * len(self.training.scores), _FEWEST_UNITS, _MOST_UNITS)
        return math.ceil(self.options.width * usual)

    def promises(self, candidate: Candidate) -> bool:
        """Fits a plain head, and says whether it is near enough the best to build on."""
        return self.linear(candidate) <= _PROMISING * self._best_geometric

    def random_features(self, candidate: Candidate) -> None:
        """Fits a head to a wide random ReLU layer on the features' principal components."""
        if not self.training.splits:
            return
        table, x = candidate.table, candidate.scaling.tensor
        count = min(_COMPONENTS, *table.shape, max(16, _PROJECTION_WEIGHTS // table.shape[1]))
        sizes, directions = principal_axes(table, count, int(self.random.integers(2**31)))
        # Weighting components by their singular value to the power 1/8 spends fewer units on noise.
        weights = (sizes / max(sizes[0], 1e-30)) ** 0.125
        spread = max(np.linalg.norm(sizes * weights) / math.sqrt(table.shape[0]), 1e-6)
        x = dense(_short(directions.T * (weights / spread)), np.zeros(count))(x)
        kernel = _short(self.random.standard_normal((count, self.units), np.float32))
        x = dense(kernel, self.random.normal(size=kernel.shape[1:]), activation="relu")(x)
        hidden = Candidate.of(
            f"random features of {candidate.name}",
            candidate.source.reach([x])[0],
            COMMON,
            geometric=candidate.geometric,
        )._replace(nodes=candidate.nodes)
        for zero in dict.fromkeys([None, self._zero]):
            self._fit(hidden, Ridge(hidden.table, self.training._replace(zero=zero)), zero=zero)


def _short(weights: NDArray) -> NDArray[np.float32]:
    """Cuts weights to bfloat16's digits. They serve as well, and an export need not split them."""
    return (weights.astype(np.float32).view(np.int32) & -65536).view(np.float32)


def principal_axes(table: Rows, count: int, seed: int) -> tuple[NDArray, NDArray]:
    """Returns the largest singular values and their right vectors."""
    if sparse.issparse(table) or not table.shape[0] <= min(FEW_ROWS, table.shape[1] / 4):
        return randomized_svd(table, count, n_iter=1, random_state=seed)[1:]
    squares, vectors = np.linalg.eigh((table @ table.T).astype(float))
    sizes = np.sqrt(np.maximum(squares[::-1][:count], 1e-7 * squares[-1] + 1e-30))
    return sizes, (vectors[:, ::-1][:, :count] / sizes).T.astype(table.dtype) @ table
