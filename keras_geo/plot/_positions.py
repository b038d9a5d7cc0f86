"""Where on the page each node of a geometry goes."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from keras_geo.geometry import Channels, Circle, Geometry, Line

Places = NDArray[np.float64]

_PIVOTS = 30
_REFINED_NODES = 400


def positions(geometry: Geometry) -> Places:
    """Returns `(nodes, 2)` places: the given coordinates, or ones that keep neighbours near."""
    factors = geometry.factors
    if len(factors) > 1:
        return _product(factors)
    geometry, steps = factors[0], np.arange(geometry.num_nodes)
    if geometry.coords is not None:
        return np.pad(geometry.coords, [(0, 0), (0, 1)])[:, :2]
    if isinstance(geometry, Line):
        return np.column_stack([steps, 0.0 * steps])
    if isinstance(geometry, Circle):
        angles = 2 * np.pi * steps / len(steps)
        return np.column_stack([np.cos(angles), np.sin(angles)]) * len(steps) / (2 * np.pi)
    return lay_out(geometry.neighbors().to_scipy())


def lay_out(adjacency: sparse.csr_array) -> Places:
    """Places each connected part by its hop distances, and the parts in rows, from the largest."""
    count, parts = csgraph.connected_components(adjacency, directed=False)
    order, sizes = np.argsort(parts, kind="stable"), np.bincount(parts)
    members, places = np.split(order, np.cumsum(sizes)[:-1]), np.zeros((len(parts), 2))
    sides = np.sqrt(sizes) + 0.3
    width, x, y, height = max(sides.max(), 1.25 * math.sqrt(np.sum(sides**2))), 0.0, 0.0, 0.0
    for part in np.argsort(-sizes, kind="stable")[:count]:
        own, side = members[part], sides[part]
        if x + side > width:
            x, y, height = 0.0, y - height, 0.0
        shape = _connected(adjacency[own][:, own]) if len(own) > 1 else 0.0
        places[own] = shape * (side - 1) / 2 + np.array([x + side / 2, y - side / 2])
        x, height = x + side, max(height, side)
    return places


def _connected(adjacency: sparse.csr_array) -> Places:
    """Returns places from -1 to 1, by scaling on a few pivots and, for small parts, by stress."""
    count, random = adjacency.shape[0], np.random.default_rng(0)
    pivots = None if count <= _REFINED_NODES else random.choice(count, _PIVOTS, replace=False)
    hops = csgraph.shortest_path(adjacency, directed=False, unweighted=True, indices=pivots)
    squares = hops.T**2 - np.mean(hops**2, axis=1)
    vectors, sizes, _ = np.linalg.svd(squares - squares.mean(axis=1, keepdims=True), False)
    places = vectors[:, :2] * np.sqrt(sizes[:2] + 1e-9) + random.normal(0, 0.01, (count, 2))
    if pivots is None:
        pulls = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
        for _ in range(60):
            gaps = places[:, None] - places
            wanted = places + gaps * (hops / (np.linalg.norm(gaps, axis=2) + 1e-9))[..., None]
            places = (places + np.einsum("ij,ijk->ik", pulls, wanted) / pulls.sum(1)[:, None]) / 2
    places -= (places.max(axis=0) + places.min(axis=0)) / 2
    return places / np.abs(places).max()


def _product(factors: tuple[Geometry, ...]) -> Places:
    """Draws lattices as rows, columns and depth, and repeats any other factor along them."""
    directions = [(0.0, -1.0), (1.0, 0.0)] if len(factors) == 2 else []
    directions = directions or [(0.3 / k, 0.2 / k) for k in range(len(factors) - 2, 0, -1)] + [
        (0, -1),
        (1, 0),
    ]
    places = np.zeros((1, 2))
    flat = all(factor.is_lattice or isinstance(factor, Channels) for factor in factors)
    for factor, direction in zip(factors, directions, strict=True):
        if flat or factor.is_lattice:
            own = np.outer(np.arange(factor.num_nodes), direction if flat else (1.0, 0.5))
            own = own if flat else own / factor.num_nodes * 4
        else:
            own = positions(factor)
            own = own / (np.ptp(own, axis=0).max() or 1)
        places = (places[:, None] + own).reshape(-1, 2)
    return places
