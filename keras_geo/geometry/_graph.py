"""Features joined by the edges of a graph."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy import sparse

from keras_geo.geometry._base import Geometry
from keras_geo.geometry._coarsening import pair_nodes
from keras_geo.geometry._wiring import Wiring, read_matrix


class Graph(Geometry):
    """Features that are the nodes of an undirected graph.

    Args:
        adjacency: A square array or sparse matrix. A positive `[i, j]` or `[j, i]` joins
            features `i` and `j`, and the most strongly joined merge first at the next level.
    """

    def __init__(self, adjacency: Any) -> None:
        matrix = read_matrix("adjacency", adjacency)
        entries = sparse.triu(matrix.maximum(matrix.T), k=1)
        self._adjacency = sparse.csr_array(entries + entries.T)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._adjacency.shape[:1]

    def neighbors(self) -> Wiring:
        entries = (self._adjacency + sparse.eye_array(self.num_nodes)).tocoo()
        taps = (entries.row != entries.col).astype(np.int32)
        return Wiring(entries.row, entries.col, shape=entries.shape, taps=taps)

    def coarsen(self) -> tuple[Geometry, Wiring]:
        pooling = Wiring.from_parents(pair_nodes(self._adjacency, np.ones(self.num_nodes)))
        merge = pooling.to_scipy()
        return Graph(merge.T @ self._adjacency @ merge), pooling

    def _key(self) -> Hashable:
        return Graph, self.neighbors(), self._adjacency.data.tobytes()
