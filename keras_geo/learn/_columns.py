"""A table's columns as points in a metric space."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.spatial import distance
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches

from keras_geo._checks import check_choice, check_count
from keras_geo.geometry import Neighborhood, Pairs
from keras_geo.learn._summary import summarize

Metric = str | Callable[[NDArray, NDArray], float]
Indices = NDArray[np.intp]

_ANGULAR = ("correlation", "cosine")
_BLOCK_PAIRS = 4_000_000
_PROBES = 100


def chance_correlation(probability: float, rows: int) -> float:
    """Returns the size of correlation that unrelated vectors reach with this probability."""
    return float(np.sqrt(stats.beta.isf(probability, 0.5, max(rows - 2, 1) / 2)))


class Columns:
    """The columns of `X`, with distances between any few of them.

    Attributes:
        names: The columns' names, if `X` is a data frame.
        reader: The matrix that makes a point's coordinates from the rows of `X`.
        points: One row per column. For correlation they are centred and of unit length, and
            for cosine of unit length, so that Euclidean methods see the chosen metric.
        blank: Whether the metric says nothing of a column: it is constant (correlation) or
            zero (cosine).
        are_counts: Whether `tempered` found counts that are mostly zero, and took their logarithm.
    """

    def __init__(
        self, X: Any, metric: Metric, random_state: np.random.RandomState, *, tempered: bool = False
    ) -> None:
        if not callable(metric):
            check_choice("metric", metric, (*_ANGULAR, "euclidean", "hamming"))
        self.metric = metric
        self.random_state = random_state
        centred = metric == "correlation"
        table, self.names, self.reader, self.are_counts = summarize(
            X, mix=self.is_euclidean, center=centred, temper=tempered
        )
        points = table.T.copy()
        self.blank: Any = np.zeros(len(points), bool)
        if metric in _ANGULAR:
            self.blank = np.ptp(points, axis=1) == 0 if centred else ~points.any(axis=1)
            if centred:
                points -= points.mean(axis=1, keepdims=True)
            points /= np.where(self.blank, np.inf, np.linalg.norm(points, axis=1))[:, None]
        self.points = points

    @property
    def is_euclidean(self) -> bool:
        """Whether the metric grows with the Euclidean distance between `points`."""
        return self.metric in (*_ANGULAR, "euclidean")

    @cached_property
    def originals(self) -> Indices:
        """For each column, the first one that is at the same point."""
        keys = self.points.round(10) + 0.0 if self.metric in _ANGULAR else self.points + 0.0
        rows = keys.view(np.dtype((np.void, keys.strides[0]))).ravel()
        _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
        return first[inverse]

    @cached_property
    def spread(self) -> tuple[float, float]:
        """The usual distance to the nearest column, and to an unrelated one."""
        distinct = np.unique(self.originals[~self.blank])
        if len(distinct) < 2:
            return 0.0, 0.0
        probes = self.sample(distinct, _PROBES)
        table = self.distances(probes, distinct)
        table[probes[:, None] == distinct] = np.nan
        near = np.nanmin(table, axis=1)
        far = np.nanquantile(table[:, :: 1 + len(distinct) // 5_000], 0.75, axis=1)
        return float(np.median(near)), float(np.median(far))

    def sample(self, columns: Indices, count: int) -> Indices:
        """Returns `count` of the columns at random, or all of them if they are no more."""
        if len(columns) <= count:
            return columns
        return np.sort(self.random_state.choice(columns, count, replace=False))

    def distances(self, first: Indices, second: Indices) -> NDArray[np.float64]:
        """Returns the `(len(first), len(second))` distances; `1 - r` for correlation."""
        a, b = self.points[first], self.points[second]
        if self.metric in _ANGULAR:
            table = a @ b.T
            return np.maximum(np.subtract(1, table, out=table), 0, out=table)
        if self.metric == "euclidean":
            # The fast formula loses the digits that all the points have in common.
            return euclidean_distances(a - a[0], b - a[0])
        table = distance.cdist(a, b, self.metric)
        wrong = np.argwhere(~(np.isfinite(table) & (table > -1e-9)))
        if wrong.size:
            i, j = wrong[0]
            raise ValueError(
                f"`metric` gave {table[i, j]} for columns {first[i]} and {second[j]}. "
                "It must return a finite distance that is not negative."
            )
        return np.maximum(table, 0)

    def neighbors(self, count: int) -> Pairs:
        """Pairs each column that is not blank with the `count` nearest of the others."""
        kept = np.flatnonzero(~self.blank)
        check_count("num_neighbors", count)
        if len(kept) < 2:
            return Pairs(kept[:0], kept[:0], np.zeros(0))
        search = Neighborhood(len(kept), None, count)
        if self.is_euclidean:
            first, second, lengths = search.among_vectors(self.points[kept])
        else:
            first, second, lengths = search.among_rows(lambda rows: self.distances(rows, kept))
        return Pairs(kept[first], kept[second], lengths)

    def nearest(self, columns: Indices, candidates: Indices) -> tuple[Indices, NDArray]:
        """Returns each column's nearest candidate, as a place in `candidates`, and its distance."""
        places, lengths = np.empty(len(columns), np.intp), np.empty(len(columns))
        if self.metric in _ANGULAR:
            # Single precision is enough to choose, and twice as fast.
            others = self.points[candidates].astype(np.float32).T
            for block in gen_batches(len(columns), 256) if len(columns) else ():
                own = self.points[columns[block]]
                places[block] = (own.astype(np.float32) @ others).argmax(axis=1)
                lengths[block] = 1 - np.sum(own * self.points[candidates[places[block]]], axis=1)
            return places, lengths
        step = max(1, _BLOCK_PAIRS // len(candidates))
        for start in range(0, len(columns), step):
            block = slice(start, start + step)
            table = self.distances(columns[block], candidates)
            places[block], lengths[block] = table.argmin(axis=1), table.min(axis=1)
        return places, lengths
