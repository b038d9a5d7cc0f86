"""Finds which points are near each other: the nearest few, or all within a radius."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import spatial
from sklearn.neighbors import NearestNeighbors

from keras_geo._checks import check_count, check_positive, check_size

DEFAULT_NEIGHBORS = 8
MAX_WITHOUT_TREE = 50_000

_MINKOWSKI = {"euclidean": 2, "cityblock": 1, "manhattan": 1, "chebyshev": np.inf}
_BLOCK_PAIRS = 4_000_000
_PROBES = (4, 64, 2_000)


class Pairs(NamedTuple):
    first: NDArray[np.integer]
    second: NDArray[np.integer]
    lengths: NDArray[np.float64]


class Neighborhood:
    """The rule for who is a neighbour: `radius` or `num_neighbors`, among `count` points."""

    def __init__(self, count: int, radius: float | None, num_neighbors: int | None) -> None:
        if radius is not None and num_neighbors is not None:
            raise ValueError(
                f"Received both `radius={radius}` and `num_neighbors={num_neighbors}`. Pass one."
            )
        wanted = DEFAULT_NEIGHBORS if num_neighbors is None else num_neighbors
        self._count = count
        self._nearest = min(check_count("num_neighbors", wanted), count - 1)
        # The margin keeps a point at exactly the radius, however its distance is rounded.
        self._radius = None if radius is None else check_positive("radius", radius) * (1 + 1e-9)
        check_size("The geometry", nodes=count, edges=count * self._nearest)

    def among_points(self, points: NDArray[np.float64], metric: Any) -> Pairs:
        if isinstance(metric, str) and metric in _MINKOWSKI:
            return self._with_tree(points, _MINKOWSKI[metric])
        if self._count > MAX_WITHOUT_TREE:
            raise ValueError(
                f"`metric={metric!r}` compares all pairs, which is limited to "
                f"{MAX_WITHOUT_TREE:,} points, and there are {self._count:,}. "
                f"Use one of {', '.join(_MINKOWSKI)}."
            )
        return self.among_rows(lambda rows: spatial.distance.cdist(points[rows], points, metric))

    def among_vectors(self, points: NDArray[np.float64]) -> Pairs:
        """Finds the nearest by Euclidean distance, in too many dimensions for a tree."""
        # The fast formula loses the digits that all the points have in common.
        search = NearestNeighbors(n_neighbors=self._nearest, algorithm="brute")
        lengths, others = search.fit(points - points.mean(axis=0)).kneighbors()
        return Pairs(np.arange(self._count).repeat(self._nearest), others.ravel(), lengths.ravel())

    def among_rows(self, distances: Callable[[NDArray[np.intp]], NDArray[np.float64]]) -> Pairs:
        """Searches a table of distances, of which `distances(rows)` returns a new block."""
        parts, found = [], 0
        step = max(1, _BLOCK_PAIRS // self._count)
        for rows in np.split(np.arange(self._count), range(step, self._count, step)):
            table = distances(rows)
            table[np.arange(len(rows)), rows] = np.inf
            wrong = np.argwhere(~(table > -1e-9))
            if wrong.size:
                raise ValueError(
                    f"The distance from point {rows[wrong[0, 0]]} to point {wrong[0, 1]} is "
                    f"{table[*wrong[0]]}. Use a metric that is defined for all the points."
                )
            if self._radius is None:
                near = np.zeros(table.shape, bool)
                nearest = np.argpartition(table, self._nearest, axis=1)[:, : self._nearest]
                np.put_along_axis(near, nearest, True, axis=1)
            else:
                near = table <= self._radius
            first, second = np.nonzero(near & np.isfinite(table))
            found += len(first)
            check_size("The neighbourhood", edges=found)
            parts.append((rows[first], second, table[first, second]))
        return Pairs(*map(np.concatenate, zip(*parts, strict=True)))

    def _with_tree(self, points: NDArray[np.float64], p: float) -> Pairs:
        tree = spatial.KDTree(points, balanced_tree=False, compact_nodes=False)
        if self._radius is None:
            lengths, others = tree.query(points, range(1, self._nearest + 2), p=p, workers=-1)
            rows = np.broadcast_to(np.arange(self._count)[:, None], others.shape)
            keep = others != rows
            # Among points that coincide, a point need not find itself.
            keep[keep.all(axis=1), -1] = False
            return Pairs(rows[keep], others[keep], lengths[keep])
        # A few probes soon show a radius that is too large everywhere, and more show a clump.
        for count in _PROBES:
            probes = points[np.random.default_rng(0).integers(self._count, size=count)]
            usual = tree.query_ball_point(probes, self._radius, p=p, return_length=True).mean()
            check_size(f"`radius={self._radius:.6g}`", edges=int(usual * self._count))
        first, second = tree.query_pairs(self._radius, p=p, output_type="ndarray").T
        return Pairs(first, second, np.linalg.norm(points[first] - points[second], p, axis=1))
