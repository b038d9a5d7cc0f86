"""Scores how well columns fit the cells that they were given.

`points` have a row per column, and their dot products are correlations. `cells` is an array of the
lattice's shape, with a column in each cell, or -1 for none.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.preprocessing import normalize

from keras_geo._data import sample_indices
from keras_geo.geometry import Channels, Circle, Geometry, Grid, Line

Points = NDArray[np.float64]
Cells = NDArray[np.intp]

FAR = 4
MIN_SIDE, MIN_COLUMNS = 4, 4 * FAR
# On a line, noise reaches 0.2, and small clusters 0.6.
_LINE_AGREEMENT, _GRID_AGREEMENT = 0.8, 0.6
# A few columns show that most layouts are hopeless.
_FIRST_PROBES, _PROBES = 60, 1_000
# The share of columns that may resemble a distant one more. Digits have up to 0.3.
_LINE_RIVALLED, _GRID_RIVALLED = 0.6, 0.45


def as_points(table: NDArray[np.float64]) -> Points:
    """Returns a row per column, whose dot products average Pearson's and Spearman's `r`."""
    views = (table.T, stats.rankdata(table.T, axis=1))
    varies = np.ptp(table, axis=0)[:, None] > 0
    parts = [normalize(view - view.mean(axis=1, keepdims=True)) for view in views]
    return np.hstack(parts) * (varies / np.sqrt(2))


def likeness(points: Points, first: Cells, second: Cells) -> NDArray[np.float64]:
    """Returns the correlation of each column of `first` with its counterpart in `second`."""
    return np.einsum("...k,...k->...", points[first], points[second])


def agreement(points: Points, cells: Cells, *, channels: bool = False) -> float:
    """The share of columns that are nearer to all their neighbours than to those `FAR` away.

    With `channels`, the first axis has no order. It is 0 where it is too low for a lattice.
    """
    sides = np.array(cells.shape[channels:])
    known = np.append(points.any(axis=1), False)
    probes = np.argwhere(known[cells])
    # Columns that pile up in a few cells, or leave most cells empty, do not form a lattice.
    if sides.min() < MIN_SIDE or len(probes) <= max(known.sum(), cells.size) / 2:
        return 0.0
    least = _LINE_AGREEMENT if len(sides) == 1 else _GRID_AGREEMENT
    probes = np.random.default_rng(0).permutation(probes)
    for count, bound in ((_FIRST_PROBES, least / 2), (_PROBES, least)):
        near, far = (
            _around(points, known, cells, probes[:count], steps)
            for steps in (np.minimum(sides, 1), np.minimum(sides // 2, FAR))
        )
        # Without a far column on every axis, a line folded into short rows would pass for a grid.
        far = far.max(axis=0)
        passed = near.min(axis=(0, 1)) > far.max(axis=0)
        passed = passed[~np.ma.getmaskarray(far).any(axis=0)].compressed()
        if len(passed) <= len(probes[:count]) * bound / least / 2 or passed.mean() < bound:
            return 0.0
    return float(passed.mean())


def is_folded(points: Points, held: Points, cells: Cells) -> bool:
    """Whether the layout winds through a shape of more axes.

    Most columns then have a neighbour in a distant cell. Each one's best candidate is chosen on
    `points`, and must beat the columns in the cells around it on the `held` rows.
    """
    known = np.append(held.any(axis=1), False)
    places = np.argwhere(known[cells])
    probes, columns = places[sample_indices(len(places), 200)], cells[*places.T]
    gaps = np.abs(probes[:, None] - places)
    gaps = np.where(_wraps(points, cells, 0), np.minimum(gaps, cells.shape - gaps), gaps)
    is_distant = gaps.max(axis=2) > 2
    table = np.where(is_distant, points[cells[*probes.T]] @ points[columns].T, -np.inf)
    rivals = likeness(held, cells[*probes.T], columns[table.argmax(axis=1)])
    if cells.ndim == 1:
        bar = _around(held, known, cells, probes, np.array([2])).max(axis=(0, 1))
    else:
        # A pixel is often more like its mirror image than like those two steps away.
        bar = _around(held, known, cells, probes, np.ones(cells.ndim, int)).mean(axis=(0, 1))
    share = np.mean(is_distant.any(axis=1) & (rivals > bar.filled(1)))
    return bool(share > (_LINE_RIVALLED if cells.ndim == 1 else _GRID_RIVALLED))


def lattice_of(points: Points, cells: Cells, *, channels: bool = False) -> Geometry:
    """Returns the lattice, with a circle for each axis whose two ends are neighbours."""
    sides, wraps = cells.shape[channels:], _wraps(points, cells, channels)
    lattice: Geometry = (Circle if wraps[0] else Line)(sides[0])
    lattice = lattice if len(sides) == 1 else Grid(*sides, periodic=wraps)
    return Channels(len(cells)) * lattice if channels else lattice


def _wraps(points: Points, cells: Cells, first: int) -> list[bool]:
    reach = FAR if cells.ndim - first == 1 else 2
    return [_is_closed(points, cells, axis, reach) for axis in range(first, cells.ndim)]


def _is_closed(points: Points, cells: Cells, axis: int, reach: int) -> bool:
    lines = np.moveaxis(cells, axis, 0).reshape(cells.shape[axis], -1)
    if len(lines) <= reach + 1 or not (whole := (lines >= 0).all(axis=0)).any():
        return False
    lines = lines[:, whole][:, sample_indices(whole.sum(), 100)]
    inwards = likeness(points, lines[[0, 0, -1, -1]], lines[[1, reach, -2, -1 - reach]])
    return bool(likeness(points, lines[0], lines[-1]).mean() > inwards.mean() > 0)


def _around(
    points: Points, known: NDArray[np.bool_], cells: Cells, probes: Cells, steps: NDArray
) -> np.ma.MaskedArray:
    """Returns `(2, axes, probes)` correlations with the cells so far each way on the last axes."""
    moves = np.pad(np.diag(steps), [(0, 0), (cells.ndim - len(steps), 0)])
    padded, centres = np.pad(cells, FAR, constant_values=-1), points[cells[*probes.T]]
    others = np.array([padded[*(probes + FAR + move).T] for move in (*moves, *-moves)])
    values = [np.einsum("ij,ij->i", centres, points[row]) for row in others]
    return np.ma.masked_where(~known[others], values).reshape(2, len(steps), -1)
