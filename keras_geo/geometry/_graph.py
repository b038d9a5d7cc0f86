"""Features joined by the edges of a graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from keras_geo._checks import check_count, check_positive, check_size
from keras_geo._data import as_names
from keras_geo.geometry._base import Geometry
from keras_geo.geometry._coarsening import pair_nodes
from keras_geo.geometry._names import match_names
from keras_geo.geometry._wiring import Wiring, read_matrix

_PROBES = 4


class Network(Geometry):
    """Nodes on a weighted graph, which coarsens by merging them in pairs.

    Args:
        strengths: Positive strengths of the edges, in either direction or both.
        hops: How many edges a neighbourhood reaches along.
        feature_names: The nodes' names, if they have any.
        sizes: How many nodes of the finest level each node stands for.
    """

    def __init__(
        self,
        strengths: sparse.csr_array,
        *,
        hops: int = 1,
        feature_names: tuple[str, ...] | None = None,
        sizes: NDArray[np.float64] | None = None,
    ) -> None:
        count = strengths.shape[0]
        if feature_names is not None and len(feature_names) != count:
            raise ValueError(
                f"There are {len(feature_names)} `feature_names` for {count} nodes. "
                "Give one name per node."
            )
        entries = strengths.maximum(strengths.T).tocoo()
        apart = entries.row != entries.col
        weights = entries.data[apart] / entries.data[apart].max(initial=0)
        self._links = Wiring(
            entries.col[apart],
            entries.row[apart],
            shape=(count, count),
            weights=np.maximum(weights, 1e-30),
        )
        self._hops = check_count("hops", hops)
        self._feature_names = feature_names
        self._sizes = np.ones(count) if sizes is None else sizes

    @property
    def shape(self) -> tuple[int, ...]:
        return self._links.shape[:1]

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._feature_names

    def neighbors(self) -> Wiring:
        entries = (self._taps() + sparse.eye_array(self.num_nodes, dtype=np.int32)).tocoo()
        taps = np.where(entries.row == entries.col, 0, entries.data)
        return Wiring(entries.col, entries.row, shape=entries.shape, taps=taps)

    def _taps(self) -> sparse.csr_array:
        """The tap of each edge between two different nodes: the number of hops."""
        step = self._links.to_scipy().astype(bool)
        hops, frontier = step.astype(np.int32), step
        if self._hops > 1:
            probes = np.random.default_rng(0).integers(self.num_nodes, size=_PROBES)
            lengths = csgraph.dijkstra(step, indices=probes, unweighted=True, limit=self._hops)
            reached = np.isfinite(lengths).sum() * self.num_nodes // _PROBES
            check_size(f"With `hops={self._hops}`, the graph", edges=int(reached))
        for hop in range(2, self._hops + 1):
            paths = hops.nnz + int(self._links.degrees[frontier.indices].sum())
            check_size(f"With `hops={hop}`, the graph", edges=min(paths, self.num_nodes**2))
            frontier = (frontier @ step) > hops.astype(bool)
            if not frontier.nnz:
                break
            hops = hops + hop * frontier.astype(np.int32)
        return hops

    def coarsen(self) -> tuple[Geometry, Wiring]:
        strengths = self._links.to_scipy()
        parents = pair_nodes(strengths, self._sizes)
        pooling = Wiring.from_parents(parents)
        merge = pooling.to_scipy()
        sizes = np.bincount(parents, self._sizes).astype(np.float64)
        return Network((merge.T @ strengths @ merge).tocsr(), hops=self._hops, sizes=sizes), pooling

    def _key(self) -> Hashable:
        return type(self), self._links, self._hops, self._feature_names, self._sizes.tobytes()

    def __repr__(self) -> str:
        kind = type(self).__name__
        kind = "Graph" if kind in ("Network", "Spatial") else kind
        return f"<{kind}: {self.num_nodes} nodes, {self._links.num_edges // 2} links>"


class Graph(Network):
    """Features that are the nodes of an undirected graph.

    The next level merges nodes in pairs, the most strongly joined first. Leaves of the same
    hub may merge; nodes with no path between them never do.

    Args:
        adjacency: A square array, sparse matrix or data frame, in which a positive `[i, j]`
            or `[j, i]` joins features `i` and `j`. Or a networkx graph, whose nodes are the
            features in its own order, or by number if they are the integers from 0.
        hops: How many edges a neighbourhood reaches along. An edge's tap is its hop count.
        feature_names: One name per row of a matrix. For a data frame or a networkx graph, the
            columns of the data, to which its nodes are matched as in `from_edges`.

    Example:
        >>> Graph(np.eye(4, k=1), hops=2).neighbors().degrees.tolist()
        [3, 4, 4, 3]
    """

    def __init__(
        self, adjacency: Any, *, hops: int = 1, feature_names: Iterable[Any] | None = None
    ) -> None:
        names = None if feature_names is None else as_names(feature_names)
        if hasattr(adjacency, "is_directed"):
            adjacency, names = _from_networkx(adjacency, names)
        elif hasattr(adjacency, "columns"):
            adjacency, labels = square_frame("adjacency", adjacency)
            if names is not None and labels != as_names(range(len(labels))):
                places = match_names(labels, names, what="`adjacency`").columns
                adjacency = places.T @ read_matrix("adjacency", adjacency) @ places
            names = names or labels
        matrix = read_matrix("adjacency", adjacency)
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(
                f"`adjacency` must be square, but it has shape {matrix.shape}. "
                "For a list of edges, use `Graph.from_edges`."
            )
        if matrix.nnz and matrix.data.min() < 0:
            row, column = np.unravel_index(matrix.argmin(), matrix.shape)
            raise ValueError(
                f"`adjacency[{row}, {column}]` is {matrix[row, column]}, and a strength cannot "
                "be negative. Pass `abs(adjacency)`, or set such entries to 0."
            )
        super().__init__(matrix, hops=hops, feature_names=names)

    @staticmethod
    def from_edges(
        edges: Any, *, feature_names: Iterable[Any] | None = None, hops: int = 1
    ) -> Graph:
        """Makes a graph from `(a, b)` or `(a, b, strength)` rows, in a list or a data frame.

        Args:
            edges: The rows. An edge that is listed twice has its strengths added.
            feature_names: The columns of the data, in order. Those in no edge become isolated
                nodes, and edges to other names are left out with a warning. Without it,
                integers are column numbers, and names are ordered by first mention.
            hops: As for `Graph`.

        Example:
            >>> graph = Graph.from_edges([("b", "c")], feature_names=["a", "b", "c"])
            >>> graph.neighbors().degrees.tolist()
            [1, 2, 2]
        """
        adjacency, names = _read_edges(edges, feature_names)
        return Graph(adjacency, hops=hops, feature_names=names)


def square_frame(name: str, frame: Any) -> tuple[NDArray, tuple[str, ...]]:
    """Returns a data frame's values, with the rows in the order of the columns, and its names."""
    rows, columns = as_names(frame.index), as_names(frame.columns)
    if rows != columns and sorted(rows) == sorted(set(columns)):
        places = {row: place for place, row in enumerate(rows)}
        frame = frame.iloc[[places[column] for column in columns]]
    elif rows not in (columns, as_names(range(len(rows)))):
        raise ValueError(
            f"The rows of `{name}` are called {list(rows[:3])} and so on, and its columns "
            f"{list(columns[:3])}. Give both the same names."
        )
    return frame.to_numpy(), columns


def _read_edges(edges: Any, names: Iterable[Any] | None) -> tuple[Any, tuple[str, ...] | None]:
    ends: list[Any] = []
    strengths = []
    for row in edges.itertuples(index=False) if hasattr(edges, "itertuples") else edges:
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) not in (2, 3):
            raise ValueError(f"An edge is {row!r}. Pass rows of (a, b) or (a, b, strength).")
        ends += tuple(row)[:2]
        strengths.append(
            check_positive(f"strength of {tuple(row)}", row[2]) if len(row) > 2 else 1.0
        )
    match = match_names(ends, names, what="The list of edges")
    return match.columns[::2].T @ sparse.diags_array(strengths) @ match.columns[1::2], match.names


def _from_networkx(graph: Any, names: Iterable[Any] | None) -> tuple[Any, tuple[str, ...] | None]:
    nodes = list(graph)
    if names is None:
        names = range(len(nodes)) if set(nodes) == set(range(len(nodes))) else nodes
    return _read_edges(graph.edges(data="weight", default=1), names)
