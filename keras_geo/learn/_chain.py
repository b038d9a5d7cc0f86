"""Guesses the order of columns along a line, from which resemble which."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csgraph
from sklearn.utils import gen_batches

from keras_geo.geometry import Neighborhood, Pairs

_CANDIDATES = 16
_BLOCK_VALUES = 4_000_000


def candidate_pairs(points: NDArray[np.float64]) -> Pairs:
    """Pairs each point with those that could be next to it, the same number for each."""
    return Neighborhood(len(points), None, _CANDIDATES).among_vectors(points)


def local_products(
    points: NDArray[np.float64], others: NDArray[np.intp]
) -> Iterator[tuple[slice, NDArray, NDArray]]:
    """Yields blocks of points, with the products among each one's `others`, and with itself."""
    step = max(1, _BLOCK_VALUES // (others.shape[1] * points.shape[1]))
    for block in gen_batches(len(points), step):
        near = points[others[block]]
        yield block, near @ near.swapaxes(1, 2), (near @ points[block, :, None])[..., 0]


def chain(points: NDArray[np.float64], pairs: Pairs) -> NDArray[np.intp]:
    """Returns `(points, 1)` places on a line, made by joining the nearest free ends first."""
    count = len(points)
    pieces, degrees, links = DisjointSet(range(count)), [0] * count, []
    ends = np.arange(count)
    while True:
        order = np.argsort(pairs.lengths)
        for a, b in ends[np.column_stack(pairs[:2])[order]].tolist():
            if degrees[a] < 2 and degrees[b] < 2 and pieces.merge(a, b):
                degrees[a] += 1
                degrees[b] += 1
                links.append((a, b))
        ends = np.flatnonzero(np.less(degrees, 2))
        if len(links) == count - 1:
            break
        pairs = candidate_pairs(points[ends])
    graph = sparse.csr_array((np.ones(len(links)), np.transpose(links)), shape=(count, count))
    return np.argsort(csgraph.breadth_first_order(graph, ends[0], directed=False)[0])[:, None]
