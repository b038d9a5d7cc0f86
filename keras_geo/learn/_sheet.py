"""Guesses the places of columns on a grid, from which resemble which.

Links between direct neighbours are unrolled onto a plane and snapped to whole cells. That is
reliable away from the border, so the rest is then grown outwards from this core.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph, linalg
from sklearn.metrics import pairwise_distances_argmin

from keras_geo.geometry import Pairs
from keras_geo.learn._chain import local_products

_LANDMARKS = 200
_SNAPS = 12
# Each round of growth takes the matches that have at least this share of the best's support.
_CONFIDENT = 0.7
_STEPS = np.array([1, -1, 1j, -1j])
_AROUND = np.append(_STEPS, _STEPS * (1 + 1j))


def sheet(points: NDArray[np.float64], pairs: Pairs, *, ridge: float) -> NDArray[np.intp]:
    """Returns `(points, 2)` places on a grid. Points that fit nowhere share a place.

    A high `ridge` resists noise, and a low one tells the axes apart where one is far smoother.
    """
    weights = _regression_weights(points, pairs.second.reshape(len(points), -1), ridge)
    links = _sides_of_squares(weights)
    parts = csgraph.connected_components(links)[1]
    body = np.flatnonzero(parts == np.bincount(parts).argmax())
    # A place is a complex number, and NaN until it is known.
    places = np.full(len(points), np.nan, complex)
    if len(body) > len(points) / 4:
        links = links[body][:, body]
        places[body] = _core(links, _snap(links, _unroll(links)))
    if np.isnan(places).all():
        return np.zeros((len(points), 2), np.intp)
    _grow(places, weights + weights.T)
    _trim(places)
    strays = np.isnan(places)
    if strays.any():
        places[strays] = places[~strays][pairwise_distances_argmin(points[strays], points[~strays])]
    cells = np.column_stack([places.real, places.imag]).astype(np.intp)
    return cells - cells.min(axis=0)


def _regression_weights(
    points: NDArray[np.float64], others: NDArray, ridge: float
) -> sparse.csr_array:
    """Returns the four largest positive weights that predict each point from its `others`.

    Correlation reaches further along a stroke than across it. These weights do not.
    """
    weights = np.empty(others.shape)
    for block, among, own in local_products(points, others):
        gram = among + ridge * np.eye(others.shape[1])
        weights[block] = np.linalg.solve(gram, own[..., None])[..., 0]
    rows, best = np.nonzero((weights >= np.sort(weights)[:, -4, None]) & (weights > 0))
    return sparse.csr_array((weights[rows, best], (rows, others[rows, best])), (len(points),) * 2)


def _sides_of_squares(weights: sparse.csr_array) -> sparse.csr_array:
    """Keeps only mutual edges in 4-cycles, since a false edge distorts the embedding."""
    links = (weights.minimum(weights.T) > 0).astype(float)
    walks, degrees = (links @ links @ links).multiply(links).tocoo(), links.sum(axis=1)
    # Of the walks of three steps between a link's ends, all but these go round a square.
    sides = walks.data > degrees[walks.row] + degrees[walks.col] - 1
    return sparse.csr_array(
        (np.ones(sides.sum()), (walks.row[sides], walks.col[sides])), links.shape
    )


def _unroll(links: sparse.csr_array) -> NDArray[np.float64]:
    """Scales hop counts to a plane, turned so that the links run along its axes."""
    landmarks = np.random.default_rng(0).permutation(links.shape[0])[:_LANDMARKS]
    squares = csgraph.shortest_path(links, unweighted=True, indices=landmarks) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    _, sizes, axes = np.linalg.svd(squares, full_matrices=False)
    plane = np.sqrt(sizes[0]) * axes[0] + 1j * np.sqrt(sizes[1]) * axes[1]
    first, second = links.nonzero()
    angles = np.angle(plane[first] - plane[second])
    plane *= np.exp(-1j * np.angle(np.exp(4j * angles).sum()) / 4)
    return np.column_stack([plane.real, plane.imag])


def _snap(links: sparse.csr_array, plane: NDArray[np.float64]) -> NDArray[np.complex128]:
    """Moves the points until most links are exact unit steps, trusting those that fit best."""
    first, second = sparse.triu(links).nonzero()
    identity = sparse.eye_array(len(plane), format="csr")
    across = identity[first] - identity[second]
    trust = np.ones(len(first))
    for _ in range(_SNAPS):
        steps = across @ plane
        wanted = np.sign(steps) * np.eye(2)[np.abs(steps).argmax(axis=1)]
        weighted = across.T * trust
        plane = linalg.spsolve((weighted @ across + 1e-9 * identity).tocsc(), weighted @ wanted)
        trust = 1 / (0.01 + np.sum((across @ plane - wanted) ** 2, axis=1))
    offset = np.angle(np.exp(2j * np.pi * plane).sum(axis=0)) / (2 * np.pi)
    return (plane - offset).round() @ np.array([1, 1j])


def _core(links: sparse.csr_array, places: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Keeps the points that are alone in a cell and linked to three or four around it."""
    first, second = links.nonzero()
    exact = np.bincount(first, np.abs(places[first] - places[second]) == 1, len(places))
    _, cells, counts = np.unique(places, return_inverse=True, return_counts=True)
    crowded = (links + sparse.eye_array(len(places))) @ (counts[cells] > 1)
    return np.where((exact >= 3) & (crowded == 0), places, np.nan)


def _grow(places: NDArray[np.complex128], support: sparse.csr_array) -> None:
    """Gives free cells, in place, to the points that the cells around them support most."""
    while (waiting := np.flatnonzero(np.isnan(places))).size:
        ties = support[waiting].tocoo()
        beside = (places[ties.col, None] + _STEPS).ravel()
        # A cell that touches only one other would start a tendril.
        touching = np.isin(beside[:, None] + _AROUND, places).sum(axis=1)
        free = (touching > 1) & ~np.isin(beside, places)
        if not free.any():
            return
        cells, columns = np.unique(beside[free], return_inverse=True)
        votes = (ties.data.repeat(4)[free], (ties.row.repeat(4)[free], columns))
        scores = sparse.csr_array(votes, (len(waiting), len(cells)))
        best, choice = scores.max(axis=1).toarray().ravel(), scores.argmax(axis=1)
        ranked = np.argsort(-best)[: np.sum(best >= _CONFIDENT * best.max())]
        winners = ranked[np.unique(choice[ranked], return_index=True)[1]]
        places[waiting[winners]] = cells[choice[winners]]


def _trim(places: NDArray[np.complex128]) -> None:
    """Forgets, in place, the places in outer rows and columns that are nearly empty."""
    for axis in (places.real, places.imag):
        lines, counts = np.unique(axis[~np.isnan(places)], return_counts=True)
        full = lines[counts >= counts.max() / 4]
        places[(axis < full[0]) | (axis > full[-1])] = np.nan
