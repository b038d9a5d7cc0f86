"""Guesses the places of columns on a volume, a cylinder or a torus, from which resemble which.

Links between direct neighbours form a Cartesian product of graphs, and this finds its factors
(Imrich and Peterin, 2007). Opposite sides of a square cross the same gap between two slices, and
gaps that meet in no square lie along the same axis.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph
from sklearn.metrics import pairwise_distances_argmin

from keras_geo.geometry import Pairs
from keras_geo.learn._agreement import Cells, Points
from keras_geo.learn._chain import local_products

# A link correlates at least this share as much as the best one at either end.
_STRONG = 0.4
_MOST_AXES = 4
# At least this share of the columns must have a cell to themselves.
_COMPLETE = 0.9


def products(points: Points, pairs: Pairs) -> Iterator[tuple[Cells, bool]]:
    """Yields `(points, axes)` places, and whether their first axis only lists channels."""
    links = _direct_links(points, pairs.second.reshape(len(points), -1))
    axes = _axes(links, len(points))
    counts = np.bincount(axes, minlength=1)
    main = [axis for axis in np.argsort(-counts) if counts[axis] > len(points) / 3][:_MOST_AXES]
    if len(main) < 2:
        return
    is_main = np.isin(axes, main)
    steps = [_steps(points, links[is_main & (axes != a)], links[axes == a]) for a in main]
    layouts = [(np.column_stack(steps), False)]
    for axis, step in zip(main, steps, strict=True):
        layouts.append((np.column_stack([_parts(points, links[axes == axis]), step]), True))
    for places, channels in sorted(layouts, key=lambda pair: (pair[1], pair[0][:, 0].max())):
        size = max(len(points), np.prod(places.max(axis=0) + 1.0))
        if len(np.unique(places, axis=0)) >= _COMPLETE * size:
            yield places, channels


def _direct_links(points: Points, others: NDArray) -> Cells:
    """Returns the `(links, 2)` pairs that chose each other, with no third column between."""
    kept = np.empty(others.shape, bool)
    for block, among, own in local_products(points, others):
        detours = np.minimum(own[:, None], among - 2 * np.eye(others.shape[1])).max(axis=2)
        kept[block] = (own > detours) & (own > _STRONG * own.max(axis=1, keepdims=True))
    chosen = _graph(np.column_stack([kept.nonzero()[0], others[kept]]), len(points))
    return np.transpose(sparse.triu(chosen.multiply(chosen.T)).nonzero())


def _axes(links: Cells, size: int) -> NDArray[np.intp]:
    """Returns a number for each link, which those along one axis have in common."""
    if not len(links):
        return np.zeros(0, np.intp)
    # A corner is two links that meet. Two corners between the same ends make a square.
    meets = _graph(np.column_stack([np.arange(links.size) // 2, links.ravel()]), links.size + size)
    corners = np.transpose(sparse.triu(meets @ meets.T, 1).nonzero())
    first, second = links[corners[:, 0]], links[corners[:, 1]]
    middle = np.where((first[:, :1] == second).any(axis=1), first[:, 0], first[:, 1])
    ends = np.column_stack([first.sum(axis=1), second.sum(axis=1)]) - middle[:, None]
    corners = np.take_along_axis(corners, ends.argsort(axis=1), 1)
    keys = ends.min(axis=1).astype(np.int64) * size + ends.max(axis=1)
    _, kinds, counts = np.unique(keys, return_inverse=True, return_counts=True)
    squares = corners[np.argsort(kinds)][np.repeat(counts == 2, counts)].reshape(-1, 4)
    gaps = _components(np.vstack([squares[:, [0, 3]], squares[:, [1, 2]]]), len(links))
    widths = np.bincount(gaps)
    touching, meetings = np.unique(np.sort(gaps[corners]), axis=0, return_counts=True)
    crossing = _graph(np.sort(gaps[squares[:, :2]]), len(widths))
    narrower = widths[touching].min(axis=1)
    touching = touching[(narrower > 1) & (meetings > narrower / 2)]
    parallel = _graph(touching, len(widths)) > crossing
    return csgraph.connected_components(parallel, directed=False)[1][gaps]


def _steps(points: Points, across: Cells, along: Cells) -> Cells:
    """Returns each point's place on the axis of the links `along`."""
    slices = _parts(points, across)
    between = slices[along]
    graph = _graph(between[between[:, 0] != between[:, 1]], slices.max() + 1)
    graph = graph + graph.T > graph.max() / 4
    order = csgraph.depth_first_order(graph, graph.sum(axis=1).argmin())[0]
    steps = np.zeros(slices.max() + 1, np.intp)
    steps[order] = np.arange(len(order))
    return steps[slices]


def _parts(points: Points, links: Cells) -> Cells:
    """Numbers the large connected parts. Any other point joins its nearest."""
    parts = _components(links, len(points))
    strays = np.bincount(parts)[parts] <= np.median(np.bincount(parts)[parts]) / 3
    if strays.any():
        parts[strays] = parts[~strays][pairwise_distances_argmin(points[strays], points[~strays])]
    return np.unique(parts, return_inverse=True)[1]


def _components(links: Cells, size: int) -> Cells:
    return csgraph.connected_components(_graph(links, size), directed=False)[1]


def _graph(links: Cells, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(links)), tuple(links.T)), (size, size))
