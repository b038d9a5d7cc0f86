"""Paths on the nodes of any geometry."""

import math

import numpy as np

from keras_geo._data import measure
from keras_geo.estimators._search import Search
from keras_geo.estimators.paths._family import Family, Tensor
from keras_geo.geometry import Wiring, compose, first_region, regions
from keras_geo.layers import MaskedDense, Pooling
from keras_geo.linear import Candidate
from keras_geo.preprocessing import COMMON, FIXED, SHRUNK, Scaling, node_means, place, with_weights

# A level is tried if it has this many times fewer nodes than the last: about every other one.
_SHRINKAGE = 3.5
_DENSE_VALUES = 50_000_000
_LOCAL_NODES, _LOCAL_WEIGHTS = 256, 1_000_000


class NodeMeans(Family):
    """The mean of each node's features, at levels about four times apart."""

    def run(self, search: Search) -> None:
        geometry, x, room = search.layout.geometry, _on_geometry(search), _room(search)
        size, levels, coarse = math.prod(geometry.input_shape), {}, geometry
        has_sets = geometry.membership is not None
        for level, region in enumerate(regions(geometry)):
            coarse = coarse.coarsen()[0] if level and has_sets else coarse
            is_named = not level and has_sets
            if (is_named or 2 <= region.shape[1] <= size / _SHRINKAGE) and region.shape[1] <= room:
                size, levels[level] = region.shape[1], node_means(x, region, coarse)
            if len(levels) == (4 if search.is_small else 2):
                break
        if not levels:
            levels = {level: Pooling(_at_most(region, room))(x)} if size > room else {0: x}
        for level, means in zip(levels, search.prepared.reach(list(levels.values())), strict=True):
            nodes = f"level{level}" if level == min(levels) else None
            name = search.named(f"means at level {level}")
            candidate = Candidate.of(name, means, SHRUNK, nodes=nodes, bounded=True)
            # Along one series, the filters and the columns' own paths cover what more would add.
            goes_on = search.is_small and not search.layout.is_sequence
            if search.promises(candidate) and goes_on and search.options.paths != "plain":
                search.screened(candidate)
                search.random_features(candidate)


class LocalLayer(Family):
    """A wide random layer in which each node reads its own features, or its neighbours'."""

    def run(self, search: Search) -> None:
        geometry = search.layout.geometry
        if search.options.paths == "plain" or geometry.is_ordered:
            return
        _, region = first_region(geometry, _LOCAL_NODES)
        wiring = region if region.num_edges > region.shape[1] else geometry.neighbors()
        wiring, x = _at_most(wiring, _room(search)), _on_geometry(search)
        count = math.ceil(min(search.units / wiring.shape[1], _LOCAL_WEIGHTS / wiring.num_edges))
        kernel = search.random.normal(size=(wiring.num_edges, x.shape[2], count))
        kernel /= np.sqrt(x.shape[2] * wiring.degrees[wiring.edges.outputs])[:, None, None]
        bias = search.random.normal(0, 0.5, (wiring.shape[1], count))
        layer = MaskedDense(wiring, count, activation="relu", **FIXED)
        [local] = search.prepared.reach([with_weights(layer, x.shape[1:], kernel, bias)(x)])
        search.linear(Candidate.of(search.named("local layer"), local, COMMON))


def _on_geometry(search: Search) -> Tensor:
    kind, (tensor, values) = (
        COMMON if search.layout.geometry.is_ordered else SHRUNK,
        search.prepared_pool,
    )
    return place(Scaling.of(tensor, measure(values), kind).tensor, search.layout)


def _room(search: Search) -> int:
    """Returns how many dense columns may be made, so that sparse rows stay small."""
    values = search.prepared.values
    return max(values.size, _DENSE_VALUES) // values.shape[0]


def _at_most(wiring: Wiring, count: int) -> Wiring:
    """Merges runs of outputs, if there are over `count`."""
    outputs = wiring.shape[1]
    if outputs <= count:
        return wiring
    return compose(wiring, Wiring.from_parents(np.arange(outputs) * count // outputs))
