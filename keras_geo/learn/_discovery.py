"""Finds the shape that a table's columns form."""

import operator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_geo.geometry import Arranged, Channels, Geometry, Wiring, learned_with
from keras_geo.learn._agreement import MIN_COLUMNS, Cells, Points, as_points, likeness
from keras_geo.learn._lattices import one_lattice
from keras_geo.learn._mapper import from_mapper
from keras_geo.learn._runs import separate_sets
from keras_geo.learn._summary import summarize

_MIN_ROWS = 9
_MAX_ROWS = 6_000
# More blocks than these are fragments of something else.
_MOST_BLOCKS = 16
# Columns that come as a good line are cut only in a few places, where `1 - r` is this large.
_FEW_BLOCKS, _UNRELATED = 4, 0.7


def discover(X: Any, y: Any = None) -> Geometry:
    """Returns the shape that the columns form, or else Mapper's geometry.

    A shape is a line, a circle, a grid or volume whose axes may wrap around, channels by time, or
    blocks of those side by side, with any other columns as `Channels`.

    The columns may come in any order, and one that is good already is kept. A new order must
    hold on rows that took no part in finding it, so noise and clusters have no shape.

    Args:
        X: A table of shape `(samples, features)`. A data frame's columns name the features.
        y: Only recorded, as `saw_target`. Every way to learn a geometry is called alike.

    Returns:
        A geometry that takes the columns as they are. If a shape was found, that is its `lattice`.
        It then also has `reordered` and `agreement`: the share of columns that resemble all their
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
    """Returns the shape that the columns form, if there is one. Needs no giotto-tda."""
    table, names = summarize(X)[:2]
    table = table[np.random.default_rng(0).permutation(len(table))[:_MAX_ROWS]]
    varied = np.flatnonzero(np.ptp(table, axis=0))
    if len(varied) < MIN_COLUMNS or len(table) < _MIN_ROWS:
        return None
    points = as_points(table)
    found, pairs = one_lattice(table, points)
    links = None if pairs is None else varied[np.column_stack(pairs[:2])]
    if found and len(found.shape) == 1:
        order = found.membership.edges.inputs
        order = order[np.isin(order, varied)]
        links = np.column_stack([order[:-1], order[1:]])
    if links is not None and not (found and isinstance(found.factors[0], Channels)):
        found = _in_blocks(table, points, links, found) or found
    return found and Arranged(found.lattice, found.membership, found.agreement, names)


def _in_blocks(
    table: NDArray[np.float64], points: Points, links: Cells, whole: Arranged | None
) -> Arranged | None:
    """Returns the lattices that separate sets of columns form, with the other columns between."""
    varies, is_given = np.asarray(points.any(axis=1)), whole is not None and not whole.reordered
    sets = list(separate_sets(points, links, strict=bool(whole), least=_UNRELATED * is_given))
    most = _FEW_BLOCKS if is_given else _MOST_BLOCKS
    if not 0 < len(sets) <= most or len(sets[0]) == varies.sum():
        return None
    parts = []
    for columns in sets:
        # Constant columns keep their places in a block that is already in one piece.
        span = np.arange(columns[0], columns[-1] + 1)
        columns = span if varies[span].sum() == len(columns) else columns
        if block := one_lattice(table[:, columns], points[columns])[0]:
            parts.append((columns, block))
    placed = np.concatenate([links[:0, 0], *(columns for columns, _ in parts)])
    if len(placed) <= sum(map(len, sets)) / 2:
        return None
    left = links[~np.isin(links, placed).any(axis=1)]
    if is_given and left.size and np.median(1 - likeness(points, *left.T)) < 1 - _UNRELATED:
        return None
    score = np.average([b.agreement for _, b in parts], weights=[len(c) for c, _ in parts])
    others = np.setdiff1d(np.arange(len(points)), placed)
    runs = np.split(others, np.flatnonzero(np.diff(others) > 1) + 1)
    is_shuffled = any(np.ptp(columns) >= len(columns) for columns, _ in parts)
    for run in ([others] if is_shuffled else runs) if others.size else ():
        parts.append((run, Arranged(Channels(len(run)), Wiring.identity(len(run)), 0.0)))
    parts.sort(key=lambda part: (is_shuffled and not part[1].agreement, part[0][0]))
    starts = np.cumsum([0, *(block.num_nodes for _, block in parts)])
    membership = Wiring(
        np.concatenate([columns[block.membership.edges.inputs] for columns, block in parts]),
        np.concatenate([b.membership.edges.outputs + starts[k] for k, (_, b) in enumerate(parts)]),
        shape=(len(points), starts[-1]),
    )
    return Arranged(reduce(operator.add, (b.lattice for _, b in parts)), membership, float(score))
