"""Finds one lattice that a set of columns forms, in their given order or in a new one."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import spatial

from keras_geo._data import sample_indices
from keras_geo.geometry import Arranged, Pairs, Wiring
from keras_geo.learn._agreement import (
    MIN_COLUMNS,
    MIN_SIDE,
    Cells,
    Points,
    agreement,
    as_points,
    is_folded,
    lattice_of,
    likeness,
)
from keras_geo.learn._chain import candidate_pairs, chain
from keras_geo.learn._product import products
from keras_geo.learn._runs import aligned, are_simultaneous, equal_runs
from keras_geo.learn._sheet import sheet

Layouts = Iterator[tuple[Cells, bool]]
"""Each comes with whether its first axis only lists channels."""

_MANY_COLUMNS = 2_000
# The share of columns whose four nearest all choose them too is over 0.4 on a noisy lattice,
# under 0.3 in round clusters, and under 0.1 among genes.
_MUTUAL = 0.32
# Another order replaces the given one only if its agreement is this much higher.
_MARGIN = 0.1
_INTERLEAVED = 64


def one_lattice(table: NDArray[np.float64], points: Points) -> tuple[Arranged | None, Pairs | None]:
    """Returns any lattice, and the pairs of near columns that vary if they had to be searched."""
    columns, varied = np.arange(len(points)), np.flatnonzero(points.any(axis=1))
    found, pairs, score = None, None, 0.0
    for cells, channels in _given_orders(points, columns):
        if score := agreement(points, cells, channels=channels):
            membership = Wiring(cells.ravel(), columns, shape=(len(columns),) * 2)
            found = Arranged(lattice_of(points, cells, channels=channels), membership, score)
            break
    if score >= 1 - _MARGIN:
        return found, None
    held, rest = map(as_points, np.split(table[:, varied], [len(table) // 3]))
    if len(varied) > _MANY_COLUMNS and not _nearness_holds(rest, held):
        return found, None
    pairs = candidate_pairs(rest)
    better, places, channels = _new_order(points[varied], rest, held, pairs)
    if better > score + _MARGIN:
        lattice = lattice_of(points, _cells(places, varied), channels=channels)
        found = Arranged(lattice, _membership(places, varied, len(columns)), better)
    return found, pairs


def _given_orders(points: Points, columns: Cells) -> Layouts:
    """Yields those with the most axes first, because their slices are lattices too."""
    for width in _divisors(len(columns)):
        for height in _divisors(len(columns) // width):
            yield columns.reshape(-1, height, width), False
    for width in _divisors(len(columns)):
        yield columns.reshape(-1, width), False
    if (runs := equal_runs(points, columns)) is not None:
        yield runs, True
    yield columns, False
    # Channels that take turns resemble the column a turn later more than any before it.
    starts, closest = sample_indices(len(columns) - len(columns) // MIN_COLUMNS, 100), -np.inf
    for count in range(1, min(_INTERLEAVED, len(columns) // MIN_COLUMNS) + 1):
        before, closest = closest, max(closest, likeness(points, starts, starts + count).mean())
        if count > 1 and closest > before + _MARGIN and not len(columns) % count:
            yield columns.reshape(-1, count).T, True


def _divisors(size: int) -> Cells:
    sides = np.arange(MIN_SIDE, size // MIN_SIDE + 1)
    return sides[size % sides == 0]


def _new_order(
    points: Points, rest: Points, held: Points, pairs: Pairs
) -> tuple[float, Cells, bool]:
    """Returns the first layout of the `rest` of the rows that the `held` ones confirm.

    It comes after its agreement on those. All the rows, `points`, may then improve it.
    """
    columns = np.arange(len(points))

    def score(points: Points, places: Cells, channels: bool) -> float:
        return agreement(points, _cells(places, columns), channels=channels)

    for method in (products, _sheets, _chains):
        for trial, channels in method(rest, pairs):
            if not (found := score(held, trial, channels)):
                continue
            cells = _cells(trial, columns)
            if are_simultaneous(held, cells) if channels else not is_folded(rest, held, cells):
                layouts = [
                    places
                    for places, kind in method(points, candidate_pairs(points))
                    if (places.shape, kind) == (trial.shape, channels)
                ]
                best = max([*layouts, trial], key=lambda places: score(points, places, channels))
                return found, best, channels
    return 0.0, columns, False


def _sheets(points: Points, pairs: Pairs) -> Layouts:
    return ((sheet(points, pairs, ridge=ridge), False) for ridge in (0.1, 0.01))


def _chains(points: Points, pairs: Pairs) -> Layouts:
    places = chain(points, pairs)
    if (runs := equal_runs(points, np.argsort(places[:, 0]))) is not None:
        steps = np.argsort(aligned(points, runs), axis=None)
        yield np.column_stack(np.divmod(steps, runs.shape[1])), True
    yield places, False


def _nearness_holds(points: Points, held: Points) -> bool:
    """Whether, as on any lattice, nearness is mostly mutual and carries over to other rows.

    A few columns tell, which spares most wide tables the search among all pairs.
    """
    points = points.astype(np.float32)

    def ranked(columns: Cells, ranks: list[int]) -> Cells:
        return np.argpartition(points[columns] @ -points.T, ranks, axis=1)

    probes = np.random.default_rng(0).choice(len(points), 200, replace=False)
    nearest = ranked(probes, [1, 4, 50])
    near, far = (likeness(held, probes, nearest[:, rank]) for rank in (1, 50))
    if np.mean(near > far) <= 0.75:
        return False
    back = np.array([ranked(columns, [4])[:, :5] for columns in nearest[:, 1:5].T])
    return bool((back == probes[:, None]).any(axis=2).all(axis=0).mean() > _MUTUAL)


def _cells(places: Cells, columns: Cells) -> Cells:
    """Returns an array of the lattice's shape, with a column in each cell, or -1 for none."""
    cells = np.full(places.max(axis=0) + 1, -1)
    cells[*places.T] = columns
    return cells


def _membership(places: Cells, columns: Cells, num_features: int) -> Wiring:
    """Wires each column to its cell, and each empty cell to the column nearest it."""
    shape = places.max(axis=0) + 1
    cells = np.indices(shape).reshape(len(shape), -1).T
    nearest = np.column_stack([spatial.KDTree(places).query(cells)[1], np.arange(len(cells))])
    own = np.column_stack([np.arange(len(places)), np.ravel_multi_index(tuple(places.T), shape)])
    members, nodes = np.unique(np.vstack([own, nearest]), axis=0).T
    return Wiring(columns[members], nodes, shape=(num_features, len(cells)))
