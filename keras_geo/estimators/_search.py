"""Fits ridge heads to the features that each family proposes, and scores them on held-out rows.

A path is a stack of layers with fixed weights, from the input to a ridge head.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from keras_geo._data import Rows, Statistics, measure
from keras_geo.estimators._signals import Signals
from keras_geo.geometry import Layout
from keras_geo.preprocessing import COMMON, Features, Scaling, Steps, dense, preprocess
from keras_geo.ridge import Head, Ridge, TrainingSet, Tuned

_FEW_ROWS = 500
_SCREENINGS = (1, 2, 4)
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


class Candidate(NamedTuple):
    """Features that are ready for a head, as the standardised `table`."""

    name: str
    geometric: bool
    source: Features
    scaling: Scaling
    table: Rows
    nodes: Nodes | None

    @staticmethod
    def of(
        name: str,
        features: Features,
        kind: str,
        *,
        geometric: bool = True,
        nodes: str | None = None,
        bounded: bool = False,
        statistics: Statistics | None = None,
    ) -> Candidate:
        """Standardises features. If `nodes` names them, `transform` may give them."""
        statistics = statistics or measure(features.values)
        scaling = Scaling.of(features.tensor, statistics, kind, bounded=bounded)
        named = Nodes(nodes, features.tensor) if nodes else None
        return Candidate(name, geometric, features, scaling, scaling.table(features.values), named)


class Nodes(NamedTuple):
    """A path's values on the geometry, which can serve as derived features."""

    name: str
    tensor: Any


class Path(NamedTuple):
    """A candidate's layers and its head. It keeps no features, so memory stays small."""

    name: str
    geometric: bool
    scaling: Scaling
    nodes: Nodes | None
    screening: int
    zero: float | None
    tuned: Tuned
    head: Head


class Search:
    """What the families of paths share: the data, and the ways to fit a head.

    Attributes:
        columns: The flat columns, with missing values filled in.
        steps: The preprocessing for geometric paths, which the first family chooses.
        is_small: Whether the rows are so few that every path is cheap.
        paths: Those that have been fitted.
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
        self.columns, self.training, self.layout = columns, training, layout
        self.options, self.random, self._zero = options, random, zero
        self.steps: Steps = ()
        self.is_small = len(training.scores) <= _FEW_ROWS
        self.paths: list[Path] = []
        self._best_geometric = math.inf

    @cached_property
    def prepared(self) -> Features:
        """The columns after `steps`."""
        return preprocess(self.columns, self.steps, self.layout)

    @cached_property
    def signals(self) -> Signals:
        return Signals(self.prepared, self.layout, self.random, self.options.width)

    @property
    def units(self) -> int:
        """How many random features a layer has."""
        usual = np.clip(_UNITS_PER_ROW * len(self.training.scores), _FEWEST_UNITS, _MOST_UNITS)
        return math.ceil(self.options.width * usual)

    def linear(self, candidate: Candidate) -> float:
        """Fits a plain head, and returns its held-out loss."""
        loss = self._fit(candidate, Ridge(candidate.table, self.training))
        if candidate.geometric:
            self._best_geometric = min(self._best_geometric, loss)
        return loss

    def promises(self, candidate: Candidate) -> bool:
        """Fits a plain head, and says whether it is near enough the best to build on."""
        return self.linear(candidate) <= _PROMISING * self._best_geometric

    def screened(self, candidate: Candidate) -> None:
        """After `linear`, weights the features by ever higher powers of their correlation."""
        rows, size = candidate.table.shape
        # With far more rows than features, ridge finds the relevant ones by itself.
        if not self.training.splits or size < max(8, rows / 8):
            return
        best = next(path.tuned.loss for path in self.paths if path.name == candidate.name)
        ridge = Ridge(candidate.table, self.training)
        for screening in _SCREENINGS:
            loss = self._fit(candidate, ridge, screening)
            if candidate.geometric:
                self._best_geometric = min(self._best_geometric, loss)
            # On few rows, noise can hide the gain of a mild screening but not of a strong one.
            if loss > best * (1 + 10 / rows):
                break
            best = min(best, loss)

    def random_features(self, candidate: Candidate) -> None:
        """Fits a head to a wide random ReLU layer on the features' principal components."""
        if not self.training.splits:
            return
        table, x = candidate.table, candidate.scaling.tensor
        count = min(_COMPONENTS, *table.shape, max(16, _PROJECTION_WEIGHTS // table.shape[1]))
        sizes, directions = _principal_axes(table, count, int(self.random.integers(2**31)))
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

    def _fit(
        self, candidate: Candidate, ridge: Ridge, screening: int = 0, zero: float | None = None
    ) -> float:
        name, geometric, _, scaling, table, nodes = candidate
        name += f", weighted by correlation^{screening}" * bool(screening)
        name += ", fitted to the root of the target" * (zero is not None)
        self.options.progress(name)
        tuned = ridge.tune(screening)
        head = scaling.head(ridge.solve(tuned.penalty, screening), not sparse.issparse(table))
        self.paths.append(Path(name, geometric, scaling, nodes, screening, zero, tuned, head))
        return tuned.loss


def _short(weights: NDArray) -> NDArray[np.float32]:
    """Cuts weights to bfloat16's digits. They serve as well, and an export need not split them."""
    return (weights.astype(np.float32).view(np.int32) & -65536).view(np.float32)


def _principal_axes(table: Rows, count: int, seed: int) -> tuple[NDArray, NDArray]:
    """Returns the largest singular values and their right vectors."""
    if sparse.issparse(table) or not table.shape[0] <= min(_FEW_ROWS, table.shape[1] / 4):
        return randomized_svd(table, count, n_iter=1, random_state=seed)[1:]
    squares, vectors = np.linalg.eigh((table @ table.T).astype(float))
    sizes = np.sqrt(np.maximum(squares[::-1][:count], 1e-7 * squares[-1] + 1e-30))
    return sizes, (vectors[:, ::-1][:, :count] / sizes).T.astype(table.dtype) @ table
