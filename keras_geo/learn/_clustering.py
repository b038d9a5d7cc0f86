"""Splits the columns in one set of Mapper's cover into clusters."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph
from sklearn.base import clone

from keras_geo.learn._columns import Columns, Indices
from keras_geo.learn._giotto import giotto_mapper

MAX_SET = 1_000
"""The most columns whose distances are ever held at once."""

NOISE = -1

# A gap between clusters is at least these shares of the set's range and of the table's.
_GAP_IN_SET = 0.3
_GAP_IN_TABLE = 0.2


class Clustering:
    """Labels sets of columns with a scikit-learn clusterer, or with the default rule."""

    def __init__(self, columns: Columns, clusterer: Any) -> None:
        self._columns, self._clusterer = columns, clusterer
        if clusterer is not None and not hasattr(clusterer, "fit"):
            raise TypeError(
                f"`clusterer` is {clusterer!r}. Pass a scikit-learn or giotto-tda clusterer, "
                "such as `DBSCAN(eps=0.5)`, or None for the default."
            )
        metrics = [getattr(clusterer, name, None) for name in ("metric", "affinity")]
        self._takes_distances = clusterer is None or "precomputed" in metrics
        if not (self._takes_distances or columns.is_euclidean or columns.metric in metrics):
            raise ValueError(
                f"{clusterer!r} would ignore `metric={columns.metric!r}`. Set the clusterer's "
                'own `metric` or `affinity` to "precomputed".'
            )

    def reach(self, level: int) -> float:
        """How far apart a cluster's columns may be: half way to unrelated, more at each level."""
        near, far = self._columns.spread
        return far - (far - near) / 2 * 0.75**level

    def labels(self, members: Indices, level: int) -> NDArray[np.intp]:
        """Returns a cluster number, or `NOISE`, for each of the columns in `members`."""
        # Gap clusterers would put each copy of a column in a cluster of its own.
        distinct, copies = np.unique(self._columns.originals[members], return_inverse=True)
        if len(distinct) == 1:
            too_few = len(members) < (getattr(self._clusterer, "min_samples", None) or 1)
            return np.full(len(members), NOISE if too_few else 0)
        # Only the first level is promised to equal giotto-tda's, so only it needs every column.
        most = MAX_SET if self._takes_distances else 2 * MAX_SET if level else len(distinct)
        chosen = self._columns.sample(distinct, most)
        labels = self._split(chosen, level) if self._clusterer is None else self._delegate(chosen)
        if len(chosen) < len(distinct):
            labels = labels[self._columns.nearest(distinct, chosen)[0]]
        return labels[copies]

    def _split(self, members: Indices, level: int) -> NDArray[np.intp]:
        """Cuts the average-linkage tree at its first wide gap, or at `reach` if that is lower."""
        near, far = self._columns.spread
        table = self._columns.distances(members, members)
        np.fill_diagonal(table, np.inf)
        # In many dimensions even the nearest columns are far apart, which is no gap.
        floor = np.median(table.min(axis=1))
        table -= floor
        np.maximum(table, 0, out=table)
        np.fill_diagonal(table, 0)
        least_gap = _GAP_IN_TABLE * (far - near)
        widest = table.max()
        if widest <= least_gap:
            together = floor + table.mean() <= self.reach(level)
            return np.zeros(len(members), np.intp) if together else np.arange(len(members))
        tree = giotto_mapper().FirstSimpleGap(
            linkage="average",
            affinity="precomputed",
            relative_gap_size=max(_GAP_IN_SET, float(least_gap / widest)),
        )
        tree.fit(table)
        within_reach = np.sum(tree.distances_ + floor <= self.reach(level))
        merges = tree.children_[: min(len(members) - tree.n_clusters_, within_reach)]
        parents = len(members) + np.arange(merges.size) // 2
        forest = sparse.coo_array(
            (np.ones(merges.size), (merges.ravel(), parents)), shape=(2 * len(members),) * 2
        )
        return csgraph.connected_components(forest, directed=False)[1][: len(members)]

    def _delegate(self, members: Indices) -> NDArray[np.intp]:
        try:
            return self._fit(members)
        except ValueError:
            # If it fails on plenty of columns too, the fault is not that this set is small.
            if len(members) >= len(self._plenty):
                raise
        return np.zeros(len(members), np.intp)

    @cached_property
    def _plenty(self) -> Indices:
        """A large sample of columns, on which the clusterer is known to work."""
        members = self._columns.sample(np.unique(self._columns.originals), MAX_SET)
        self._fit(members)
        return members

    def _fit(self, members: Indices) -> NDArray[np.intp]:
        data = self._columns.points[members]
        if self._takes_distances:
            data = self._columns.distances(members, members)
            np.fill_diagonal(data, 0)
        return np.asarray(clone(self._clusterer, safe=False).fit(data).labels_)
