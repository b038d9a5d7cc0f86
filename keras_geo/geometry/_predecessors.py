"""A few neighbours of each feature, with each pair listed one way, to predict it from."""

import math

import numpy as np
from numpy.typing import NDArray

from keras_geo.geometry._base import Geometry
from keras_geo.geometry._lattices import Circle, Line
from keras_geo.geometry._uneven import UnevenLine

Indices = NDArray[np.intp]

# Four earlier points follow a smooth spectrum to its noise. Looser neighbours need more.
_ALONG_AXIS, _IN_GRAPH = 4, 8


def predecessors(geometry: Geometry, channels: int, *, nearest: bool = False) -> Indices:
    """Returns `(features * channels, k)` flat indices, padded with -1. The geometry is ordered."""
    share = min(len(geometry.factors), 2)
    along, among = (1, 0) if nearest else (_ALONG_AXIS // share, _IN_GRAPH // share)
    tables = [
        _along_axis(factor, along) if factor.is_ordered else _in_graph(factor, among)
        for factor in geometry.factors
    ]
    tables.append(_along_axis(Line(channels), 0 if nearest else 2))
    sizes, parts = [len(table) for table in tables], []
    flat = np.arange(math.prod(sizes))
    for axis, table in enumerate(tables):
        stride = math.prod(sizes[axis + 1 :])
        places = (flat // stride % sizes[axis])[:, None]
        found = table[places[:, 0]]
        parts.append(np.where(found < 0, -1, flat[:, None] + (found - places) * stride))
    return np.hstack(parts)


def _along_axis(axis: Geometry, count: int) -> Indices:
    size, is_closed = axis.num_nodes, isinstance(axis, Circle)
    table = np.arange(size)[:, None] - np.arange(1, min(count, (size - 1) >> is_closed) + 1)
    starts = axis.segments[0][:, None] if isinstance(axis, UnevenLine) else 0
    return table % size if is_closed else np.where(table >= starts, table, -1)


def _in_graph(geometry: Geometry, count: int) -> Indices:
    if not count:
        return np.zeros((geometry.input_shape[0], 0), np.intp)
    if geometry.membership is None:
        wiring = geometry.neighbors()
        sources, targets, _, taps = wiring.edges
        # Edges lead away from hubs, so that a leaf keeps its only neighbour.
        rank = np.argsort(np.argsort(-wiring.degrees, kind="stable"))
        kept = rank[sources] < rank[targets]
        sources, targets, costs = (
            sources[kept],
            targets[kept],
            (sources if taps is None else taps)[kept],
        )
    else:
        # A feature follows the members before it in its sets, from the smallest set.
        members, sets = geometry.membership.edges[:2]
        later, lags = np.divmod(np.arange(len(members) * count), count)
        earlier = later - lags - 1
        kept = (earlier >= 0) & (sets[np.maximum(earlier, 0)] == sets[later])
        later, earlier = later[kept], earlier[kept]
        sources, targets = members[earlier], members[later]
        costs = geometry.membership.degrees[sets[later]]
    size = geometry.input_shape[0]
    order = np.lexsort((costs, targets))
    pairs = targets[order].astype(np.int64) * size + sources[order]
    targets, sources = np.divmod(pairs[np.sort(np.unique(pairs, return_index=True)[1])], size)
    slots = np.arange(len(targets)) - np.searchsorted(targets, targets)
    table = np.full((size, min(count, slots.max(initial=-1) + 1)), -1)
    table[targets[slots < count], slots[slots < count]] = sources[slots < count]
    return table
