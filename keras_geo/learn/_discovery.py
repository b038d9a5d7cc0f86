"""Finds the line, circle or grid that a table's columns form."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import spatial, stats
from sklearn.preprocessing import normalize

from keras_geo.geometry import Arranged, Circle, Geometry, Grid, Line, Wiring, learned_with
from keras_geo.learn._chain import candidate_pairs, chain
from keras_geo.learn._mapper import from_mapper
from keras_geo.learn._sheet import sheet
from keras_geo.learn._summary import summarize

Points = NDArray[np.float64]
Places = NDArray[np.intp]

_MIN_AGREEMENT = {1: 0.8, 2: 0.6}
"""By the number of axes. On a line, noise reaches 0.2, and small clusters 0.6."""

_FAR = 4
_MIN_SIDE = _FAR + 2
_MIN_COLUMNS = 4 * _FAR
_MIN_ROWS = 9
_MAX_ROWS = 6_000
_PROBES = 1_000
_MANY_COLUMNS = 2_000
# Of a column's four nearest, over 0.55 choose it too on a noisy lattice, and 0.2 among genes.
_MUTUAL = 0.4
# Another order replaces the given one only if its agreement is this much higher.
_MARGIN = 0.1


def discover(X: Any, y: Any = None) -> Geometry:
    """Returns the line, circle or grid that the columns form, or else Mapper's geometry.

    The columns may come in any order, and one that is good already is kept. A new order must
    hold on rows that took no part in finding it, so noise and clusters are no lattice.

    Args:
        X: A table of shape `(samples, features)`. A data frame's columns name the features.
        y: Only recorded, as `saw_target`. Every way to learn a geometry is called alike.

    Returns:
        A geometry that takes the columns as they are. If its `is_lattice` is true, it also has
        `lattice`, `reordered` and `agreement`: the share of columns that resemble all their
        neighbours more than the columns four steps away.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> walks = rng.normal(size=(300, 40)).cumsum(axis=1)
        >>> found = discover(walks[:, rng.permutation(40)])
        >>> found.lattice, found.reordered
        (Line(40), True)
    """
    return learned_with(find_lattice(X) or from_mapper(X), y)


def find_lattice(X: Any) -> Arranged | None:
    """Returns the lattice that the columns form, if there is one. Needs no giotto-tda."""
    table, names = summarize(X)[:2]
    table = table[np.random.default_rng(0).permutation(len(table))[:_MAX_ROWS]]
    varied = np.flatnonzero(np.ptp(table, axis=0))
    if len(varied) < _MIN_COLUMNS or len(table) < _MIN_ROWS:
        return None
    points, columns = _points(table), np.arange(table.shape[1])
    # Grids are tried first, because their rows are lines.
    scored = ((_agreement(points, cells), cells) for cells in _given_orders(columns))
    agreement, cells = next((pair for pair in scored if pair[0]), (0.0, columns))
    membership = Wiring.identity(len(columns))
    if agreement < 1 - _MARGIN:
        better, places = _new_order(table[:, varied], points[varied])
        if better > agreement + _MARGIN:
            agreement, cells = better, _cells(places, varied)
            membership = _membership(places, varied, len(columns))
    return Arranged(_lattice(points, cells), membership, agreement, names) if agreement else None


def _points(table: NDArray[np.float64]) -> Points:
    """Returns a row per column, whose dot products average Pearson's and Spearman's `r`."""
    views = (table.T, stats.rankdata(table.T, axis=1))
    varies = np.ptp(table, axis=0)[:, None] > 0
    parts = [normalize(view - view.mean(axis=1, keepdims=True)) for view in views]
    return np.hstack(parts) * (varies / np.sqrt(2))


def _given_orders(columns: Places) -> Iterator[Places]:
    widths = np.arange(_MIN_SIDE, len(columns) // _MIN_SIDE + 1)
    for width in widths[len(columns) % widths == 0]:
        yield columns.reshape(-1, width)
    yield columns


def _new_order(table: NDArray[np.float64], points: Points) -> tuple[float, Places]:
    """Returns the agreement of a new layout on a third of the rows, held out, and its places."""
    held, rest = map(_points, np.split(table, [len(table) // 3]))
    columns = np.arange(len(points))
    if len(points) > _MANY_COLUMNS and not _nearness_holds(rest, held):
        return 0.0, columns[:, None]
    pairs = candidate_pairs(rest)
    for lay_out in (partial(sheet, ridge=0.1), partial(sheet, ridge=0.01), chain):
        trial = lay_out(rest, pairs)
        if agreement := _agreement(held, _cells(trial, columns)):
            layouts = (lay_out(points, candidate_pairs(points)), trial)
            return agreement, max(
                layouts, key=lambda places: _agreement(points, _cells(places, columns))
            )
    return 0.0, trial


def _nearness_holds(points: Points, held: Points) -> bool:
    """Whether, as on any lattice, nearness is mostly mutual and carries over to other rows.

    A few columns tell, which spares most wide tables the search among all pairs.
    """
    points = points.astype(np.float32)

    def ranked(columns: Places, ranks: list[int]) -> Places:
        return np.argpartition(points[columns] @ -points.T, ranks, axis=1)

    probes = np.random.default_rng(0).choice(len(points), 200, replace=False)
    nearest = ranked(probes, [1, 4, 50])
    near, far = (np.einsum("ij,ij->i", held[probes], held[nearest[:, rank]]) for rank in (1, 50))
    if np.mean(near > far) <= 0.75:
        return False
    returned = ranked(nearest[:50, 1:5].ravel(), [4])[:, :5] == probes[:50].repeat(4)[:, None]
    return bool(returned.any(axis=1).mean() > _MUTUAL)


def _cells(places: Places, columns: Places) -> Places:
    """Returns an array of the lattice's shape, with a column in each cell, or -1 for none."""
    cells = np.full(places.max(axis=0) + 1, -1)
    cells[*places.T] = columns
    return cells


def _agreement(points: Points, cells: Places) -> float:
    """The share of columns that are nearer to all their neighbours than to those `_FAR` away.

    It is 0 where it is too low for a lattice.
    """
    padded = np.pad(cells, _FAR, constant_values=-1)
    known = np.append(points.any(axis=1), False)
    probes = np.argwhere(known[padded])
    # Columns that pile up in a few cells, or leave most cells empty, do not form a lattice.
    if min(cells.shape) < _MIN_SIDE or len(probes) <= max(known.sum(), cells.size) / 2:
        return 0.0
    probes = probes[np.random.default_rng(0).permutation(len(probes))[:_PROBES]]
    centres = points[padded[*probes.T]]

    def likeness(steps: int) -> np.ma.MaskedArray:
        moves = np.vstack([np.eye(cells.ndim, dtype=int) * sign for sign in (steps, -steps)])
        others = np.array([padded[*(probes + move).T] for move in moves])
        values = [np.einsum("ij,ij->i", centres, points[row]) for row in others]
        return np.ma.masked_where(~known[others], values)

    # Without a far column on every axis, a line folded into short rows would pass for a grid.
    far = likeness(_FAR).reshape(2, cells.ndim, -1).max(axis=0)
    passed = likeness(1).min(axis=0) > far.max(axis=0)
    passed = passed[~np.ma.getmaskarray(far).any(axis=0)].compressed()
    agreement = float(passed.mean()) if len(passed) > len(probes) / 2 else 0.0
    return agreement if agreement >= _MIN_AGREEMENT[cells.ndim] else 0.0


def _lattice(points: Points, cells: Places) -> Geometry:
    if cells.ndim == 2:
        return Grid(*cells.shape)
    start, end = points[cells[: _FAR + 1]], points[cells[: -_FAR - 2 : -1]]
    inwards = (start[1:] @ start[0] + end[1:] @ end[0]) / 2
    closed = start[0] @ end[0] > (inwards[0] + inwards[-1]) / 2 > 0
    return (Circle if closed else Line)(len(cells))


def _membership(places: Places, columns: Places, num_features: int) -> Wiring:
    """Wires each column to its cell, and each empty cell to the column nearest it."""
    shape = places.max(axis=0) + 1
    cells = np.indices(shape).reshape(len(shape), -1).T
    nearest = np.column_stack([spatial.KDTree(places).query(cells)[1], np.arange(len(cells))])
    own = np.column_stack([np.arange(len(places)), np.ravel_multi_index(tuple(places.T), shape)])
    members, nodes = np.unique(np.vstack([own, nearest]), axis=0).T
    return Wiring(columns[members], nodes, shape=(num_features, len(cells)))
