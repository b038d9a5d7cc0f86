"""Mapper on the columns of a table."""

from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from keras_geo._checks import check_choice, check_count
from keras_geo.geometry import Cover, Geometry, Wiring, learned_with, shared_features
from keras_geo.learn._clustering import MAX_SET, NOISE, Clustering
from keras_geo.learn._columns import Columns, Indices, Metric
from keras_geo.learn._giotto import giotto_mapper
from keras_geo.learn._lenses import apply_lens
from keras_geo.learn._modules import summarize_clusters

_COLUMNS_PER_BOX = 64
_MIN_RESOLUTION = 4
_MAX_RESOLUTION = 1_000
_FEW_NODES, _USUAL_NODES, _MAX_NODES = 32, 300, 1_000
# A summary starts from the clusters of this many columns. The others then join its nodes.
_CLUSTERED_COLUMNS = 5_000


class Mapper(BaseEstimator):
    """Learns a geometry from how the columns of a table resemble each other.

    A lens gives each column a few coordinates, overlapping boxes cover them, and the columns
    in each box are clustered (Singh, Memoli and Carlsson, 2007). Each cluster is a node, and
    nodes that share a column are neighbours. Every column is in a node at every level. Needs
    the `mapper` extra, giotto-tda.

    By default the graph is then summarised: clusters merge into modules of columns that
    correlate, with either sign, and each further level has half as many. Without a summary,
    each further level is Mapper's graph at half the resolution.

    Args:
        metric: "correlation" (`1 - r`), "euclidean", "cosine", "hamming", or a function of
            two columns that returns their distance.
        lens: "pca", for two principal components; "target", for the correlation with `y` and
            one principal component; a transformer; a function of one column; or an array
            with a row per column. Transformers and functions receive columns as rows, centred
            and of unit length for correlation, and of unit length for cosine.
        resolution: Intervals per lens coordinate. "auto" aims at 64 columns a box.
        overlap: The share of an interval that it has in common with the next.
        cover: "uniform" for intervals of equal length, "balanced" for equal counts. "auto"
            is uniform unless that puts over 1,000 columns in one box.
        clusterer: A scikit-learn or giotto-tda clusterer, which receives columns as a lens
            does, or distances if its metric is "precomputed". The default cuts at a gap in
            the distances, and keeps unrelated columns apart. A column that is noise in every
            box joins the nearest node or, if that is far, becomes a node of its own.
        max_nodes: The most nodes in the summary, or None for no summary. "auto" is half the
            columns, from 32 to 300; or None if `metric`, `lens`, `resolution` or `clusterer`
            is set.
        random_state: Seeds the principal components and the sampling of large boxes.

    Attributes:
        geometry_: The geometry. It keeps none of the data. A summary has `node_names`, after
            each node's leading columns, and `loadings`, their correlations with it.
        resolution_: The resolution of the first level.
    """

    def __init__(
        self,
        *,
        metric: Metric = "correlation",
        lens: Any = "pca",
        resolution: int | str = "auto",
        overlap: float = 0.3,
        cover: str = "auto",
        clusterer: Any = None,
        max_nodes: int | str | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.metric = metric
        self.lens = lens
        self.resolution = resolution
        self.overlap = overlap
        self.cover = cover
        self.clusterer = clusterer
        self.max_nodes = max_nodes
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns from `X`, of shape `(samples, features)`.

        Only `lens="target"` reads `y`, as classes or quantities by the rule of `compare`.
        """
        self._check_options()
        random = check_random_state(self.random_state)
        columns = Columns(X, self.metric, random, tempered=self._summarizes)
        if columns.blank.all():
            raise ValueError(
                f"Every column of `X` is constant, so `metric={self.metric!r}` cannot compare "
                "them. Pass rows that differ."
            )
        clustering = Clustering(columns, self.clusterer)
        lens = apply_lens(self.lens, columns, y)
        members = np.flatnonzero(~columns.blank)
        if not self._summarizes:
            self.resolution_ = self._first_resolution(lens)
            cover = self._levels(lens, members, columns, clustering)
        else:
            most: Any = self.max_nodes
            most = np.clip(len(members) // 2, _FEW_NODES, _USUAL_NODES) if most == "auto" else most
            members = columns.sample(members, _CLUSTERED_COLUMNS)
            self.resolution_ = self._first_resolution(lens[members])
            clusters = _clusters(self._boxes(lens, members, self.resolution_), clustering, 0)
            cover = summarize_clusters(columns, _distinct(clusters) or [members], most)
        self.geometry_: Geometry = learned_with(cover, y, shaped=not self._has_usual_lens)
        return self

    @property
    def _has_usual_lens(self) -> bool:
        return isinstance(self.lens, str) and self.lens == "pca"

    @property
    def _summarizes(self) -> bool:
        if self.max_nodes != "auto":
            return self.max_nodes is not None
        is_usual = self.metric == "correlation" and self.resolution == "auto"
        return is_usual and self._has_usual_lens and self.clusterer is None

    def _levels(
        self, lens: NDArray[np.float64], members: Indices, columns: Columns, clustering: Clustering
    ) -> Cover:
        levels: list[Wiring] = []
        for level in range(self.resolution_.bit_length()):
            boxes = self._boxes(lens, members, self.resolution_ >> level)
            membership = self._nodes(boxes, columns, clustering, level)
            if not levels or membership.shape[1] < levels[-1].shape[1]:
                levels.append(membership)
        poolings = [shared_features(fine, coarse) for fine, coarse in pairwise(levels)]
        return Cover(levels, poolings, columns.names)

    def _check_options(self) -> None:
        giotto_mapper()
        check_choice("cover", self.cover, ("auto", "uniform", "balanced"))
        if not isinstance(self.overlap, Real) or not 0 < float(self.overlap) < 1:
            raise ValueError(
                f"`overlap` is {self.overlap!r}. Pass a share between 0 and 1, such as 0.3."
            )
        if (
            self.resolution != "auto"
            and check_count("resolution", self.resolution) > _MAX_RESOLUTION
        ):
            raise ValueError(f"`resolution` is {self.resolution}. Use at most {_MAX_RESOLUTION}.")
        if self.max_nodes in ("auto", None):
            return
        if check_count("max_nodes", self.max_nodes, minimum=2) > _MAX_NODES:
            raise ValueError(
                f"`max_nodes` is {self.max_nodes}. Use at most {_MAX_NODES}, or None for every "
                "cluster."
            )
        if self.metric != "correlation":
            raise ValueError(
                "`max_nodes` merges columns by their correlation, but `metric` is "
                f"{self.metric!r}. Leave one of them out."
            )

    def _first_resolution(self, lens: NDArray[np.float64]) -> int:
        if self.resolution != "auto":
            return int(self.resolution)
        per_coordinate = (len(lens) / _COLUMNS_PER_BOX) ** (1 / max(lens.shape[1], 1))
        return int(np.clip(round(per_coordinate), _MIN_RESOLUTION, _MAX_RESOLUTION))

    def _boxes(self, lens: NDArray[np.float64], members: Indices, resolution: int) -> list[Indices]:
        for kind in ("uniform", "balanced") if self.cover == "auto" else (self.cover,):
            cover = giotto_mapper().OneDimensionalCover(kind, resolution, float(self.overlap))
            # Crossing the intervals box by box avoids `CubicalCover`'s columns x boxes mask.
            boxes = [np.arange(len(members))]
            for coordinate in lens[members].T:
                # `fit_transform` would also look for equal intervals, which takes far longer.
                lows, highs = np.transpose(cover.fit(coordinate).get_fitted_intervals())
                intervals = (lows < coordinate[:, None]) & (coordinate[:, None] < highs)
                boxes = [
                    box[inside] for box in boxes for inside in intervals[box].T if inside.any()
                ]
            if max(map(len, boxes)) <= MAX_SET:
                break
        return _distinct([members[box] for box in boxes])

    def _nodes(
        self, boxes: list[Indices], columns: Columns, clustering: Clustering, level: int
    ) -> Wiring:
        nodes = _clusters(boxes, clustering, level)
        if self.clusterer is None:
            nodes = _distinct([node for node in nodes if len(node) > 1])
        nodes = _with_strays(nodes, columns, clustering.reach(level))
        owners = np.repeat(np.arange(len(nodes)), [len(node) for node in nodes])
        return Wiring(np.concatenate(nodes), owners, shape=(len(columns.points), len(nodes)))


def from_mapper(X: Any, y: Any = None, **options: Any) -> Geometry:
    """Returns `Mapper(**options).fit(X, y).geometry_`."""
    return Mapper(**options).fit(X, y).geometry_


def _clusters(boxes: list[Indices], clustering: Clustering, level: int) -> list[Indices]:
    clusters = []
    for box in boxes:
        labels = clustering.labels(box, level)
        clusters += [box[labels == label] for label in np.unique(labels) if label != NOISE]
    return clusters


def _distinct(sets: list[Indices]) -> list[Indices]:
    return list({members.tobytes(): members for members in sets}.values())


def _with_strays(nodes: list[Indices], columns: Columns, reach: float) -> list[Indices]:
    """Places each column that is in no node: with a neighbour within `reach`, or alone."""
    owners = np.full(len(columns.points), -1)
    for number, node in enumerate(nodes):
        owners[node] = number
    strays = np.flatnonzero((owners < 0) & ~columns.blank)
    nodes = list(nodes)
    if nodes:
        placed = columns.sample(np.flatnonzero(owners >= 0), 5 * MAX_SET)
        places, lengths = columns.nearest(strays, placed)
        close = lengths <= reach
        for stray, number in zip(strays[close], owners[placed[places[close]]], strict=True):
            nodes[number] = np.append(nodes[number], stray)
        strays = strays[~close]
    alone: dict[int, list[int]] = {}
    for stray in (*strays, *np.flatnonzero(columns.blank)):
        alone.setdefault(columns.originals[stray], []).append(stray)
    return nodes + [np.array(copies) for copies in alone.values()]
