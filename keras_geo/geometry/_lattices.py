"""Evenly spaced geometries: lines, circles and grids."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from keras_geo._checks import (
    check_count,
    check_finite,
    check_flags,
    check_positive,
    check_size,
    rounding,
)
from keras_geo.geometry._base import Geometry, Product, placed_at
from keras_geo.geometry._uneven import UnevenLine, neighborhood_ends
from keras_geo.geometry._wiring import Wiring


def shift_wiring(n: int, before: int, after: int, *, periodic: bool) -> Wiring:
    """Wires node `j` to nodes `j - before` to `j + after`, whose taps count up from 0."""
    width = before + after + 1
    check_size(f"An axis of {n:,} nodes that each read {width:,}", edges=n * width)
    outputs, taps = np.divmod(np.arange(n * width, dtype=np.int32), width)
    inputs = outputs + taps - before
    if periodic:
        return Wiring(inputs % n, outputs, shape=(n, n), taps=taps)
    inside = (inputs >= 0) & (inputs < n)
    return Wiring(inputs[inside], outputs[inside], shape=(n, n), taps=taps[inside])


class _Axis(Geometry):
    """What lines and circles have in common."""

    def __init__(self, n: int, *, radius: int = 1) -> None:
        self._n = check_count("n", n)
        self._radius = check_count("radius", radius, minimum=0)
        check_size(repr(self), nodes=self._n)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._n,)

    @property
    def radius(self) -> int:
        """How many steps a neighbourhood reaches to each side."""
        return self._radius

    @property
    def is_lattice(self) -> bool:
        return True

    def with_radius(self, radius: int) -> Geometry:
        return type(self)(self._n, radius=radius)

    def coarsen(self) -> tuple[Geometry, Wiring]:
        pooling = Wiring.from_parents(np.arange(self._n) // 2)
        return type(self)(pooling.shape[1], radius=self._radius), pooling

    def _key(self) -> Hashable:
        return type(self), self._n, self._radius

    def __repr__(self) -> str:
        radius = "" if self._radius == 1 else f", radius={self._radius}"
        return f"{type(self).__name__}({self._n}{radius})"


class Line(_Axis):
    """Evenly spaced features in order, such as a spectrum or a time series.

    The next level joins adjacent pairs; an odd node at the end stays alone.

    Args:
        n: The number of features.
        radius: How many steps a neighbourhood reaches to each side.

    Example:
        >>> Line(4).neighbors().to_scipy().toarray().astype(int)
        array([[1, 1, 0, 0],
               [1, 1, 1, 0],
               [0, 1, 1, 1],
               [0, 0, 1, 1]])
    """

    @staticmethod
    def from_positions(positions: ArrayLike, *, radius: float | None = None) -> Geometry:
        """Makes a line whose features lie at `positions`, such as wavelengths, in any order.

        Neither neighbourhoods nor pooling cross a gap. Evenly spaced positions in order give
        a plain `Line`.

        Args:
            positions: One number per feature.
            radius: How far a neighbourhood reaches, in the units of `positions`. By default
                it reaches the next position each way, unless that step is a gap: over 2.5
                times the upper quartile of the 15 steps around it.

        Example:
            >>> Line.from_positions([400, 402, 405, 900, 903]).neighbors().degrees.tolist()
            [2, 3, 2, 2, 2]
        """
        places = check_finite("positions", positions, ndim=1)
        order = np.argsort(places, kind="stable")
        steps, slack = np.diff(places), rounding(positions)
        radius = None if radius is None else check_positive("radius", radius) + slack
        ends = neighborhood_ends(places[order], radius)
        step = np.abs(steps[:1])
        if np.all(np.abs(steps - steps[:1]) < np.minimum(1e-6 * step + slack, step / 10)):
            return placed_at(Line(len(places), radius=int(ends[0])), places)
        return placed_at(UnevenLine(order, ends), places)

    def neighbors(self) -> Wiring:
        reach = min(self._radius, self._n - 1)
        return shift_wiring(self._n, reach, reach, periodic=False)


class Circle(_Axis):
    """Evenly spaced features whose last is next to the first, such as a closed outline.

    At the next level, node `k` becomes node `k // 2`.

    Args:
        n: The number of features.
        radius: How many steps a neighbourhood reaches along the arc, each way.

    Example:
        >>> Circle(5).neighbors().num_edges, Circle(5).coarsen()[0]
        (15, Circle(3))
    """

    def neighbors(self) -> Wiring:
        before = min(self._radius, (self._n - 1) // 2)
        after = min(self._radius, self._n // 2)
        return shift_wiring(self._n, before, after, periodic=True)


class Grid(Product):
    """A product of lines and circles, such as an image. At radius 1 a cell reads 3 x 3 cells.

    Args:
        *shape: The number of cells along each axis.
        radius: How many steps a neighbourhood reaches along each axis.
        periodic: Whether the axes wrap around: one bool, or one per axis.

    Example:
        >>> Grid(4, 5, periodic=(True, False)) == Circle(4) * Line(5)
        True
    """

    def __init__(
        self, *shape: int, radius: int = 1, periodic: bool | Sequence[bool] = False
    ) -> None:
        if not shape:
            raise ValueError("`Grid` received no sizes. Give one per axis, as in Grid(28, 28).")
        sizes = [check_count(f"shape[{axis}]", size) for axis, size in enumerate(shape)]
        axes = zip(sizes, check_flags("periodic", periodic, len(sizes)), strict=True)
        super().__init__(*((Circle if wrap else Line)(n, radius=radius) for n, wrap in axes))

    def __repr__(self) -> str:
        axes = [factor for factor in self.factors if isinstance(factor, _Axis)]
        wraps = tuple(isinstance(axis, Circle) for axis in axes)
        radius = "" if axes[0].radius == 1 else f", radius={axes[0].radius}"
        periodic = f", periodic={all(wraps) or wraps}" if any(wraps) else ""
        return f"Grid({', '.join(map(str, self.shape))}{radius}{periodic})"
