"""A line whose features are unevenly spaced, and may have gaps between them."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from keras_geo._checks import check_size
from keras_geo.geometry._base import Geometry, placed_at
from keras_geo.geometry._wiring import Wiring

_GAP_RATIO = 2.5
_GAP_WINDOW = 15


class UnevenLine(Geometry):
    """What `Line.from_positions` returns. An edge's tap is how many places it steps over.

    Args:
        order: The features from the lowest position to the highest.
        ends: For each place in that order, the last place that is its neighbour.
    """

    def __init__(self, order: NDArray[np.intp], ends: NDArray[np.intp]) -> None:
        self._order, self._ends = order, ends
        edges = len(order) + 2 * int((ends - np.arange(len(order))).sum())
        check_size("The line", nodes=len(order), edges=edges)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._order.shape

    @property
    def is_ordered(self) -> bool:
        return True

    @property
    def segments(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each place in order, the first and the last place on its side of any gaps."""
        places = np.arange(self.num_nodes)
        last = np.flatnonzero(self._ends == places)
        numbers = np.searchsorted(last, places)
        return np.append(0, last + 1)[numbers], last[numbers]

    def ordered(self) -> tuple[Wiring | None, Geometry]:
        places = np.arange(self.num_nodes)
        if np.array_equal(self._order, places):
            return None, self
        line = UnevenLine(places, self._ends)
        order = Wiring(self._order, places, shape=(self.num_nodes, self.num_nodes))
        return order, line if self.coords is None else placed_at(line, self.coords[self._order])

    def with_radius(self, radius: int) -> Geometry:
        return UnevenLine(
            self._order, np.minimum(np.arange(self.num_nodes) + radius, self.segments[1])
        )

    def neighbors(self) -> Wiring:
        places = np.arange(self.num_nodes)
        starts = np.searchsorted(self._ends, places)
        counts = self._ends + 1 - starts
        outputs = np.repeat(places, counts)
        inputs = np.arange(len(outputs)) + (starts + counts - np.cumsum(counts))[outputs]
        steps = inputs - outputs
        shape = (self.num_nodes, self.num_nodes)
        return Wiring(
            self._order[inputs], self._order[outputs], shape=shape, taps=steps - steps.min()
        )

    def coarsen(self) -> tuple[Geometry, Wiring]:
        places, (first, last) = np.arange(self.num_nodes), self.segments
        leads = (places - first) % 2 == 0
        parents = np.cumsum(leads) - 1
        # As on an even line, a neighbourhood spans as many nodes at each level.
        ends = np.minimum(parents + self._ends - places, parents[last])[leads]
        coarse = UnevenLine(np.arange(len(ends)), np.maximum.accumulate(ends))
        return coarse, Wiring(self._order, parents, shape=(self.num_nodes, len(ends)))

    def _key(self) -> Hashable:
        return self._order.tobytes(), self._ends.tobytes()

    def __repr__(self) -> str:
        gaps = np.sum(self._ends == np.arange(self.num_nodes)) - 1
        return f"<Line by positions: {self.num_nodes} nodes, {gaps} gaps>"


def neighborhood_ends(positions: NDArray[np.float64], radius: float | None) -> NDArray[np.intp]:
    """Returns, for each of the sorted positions, the place of the last one that it reaches."""
    if radius is not None:
        reach = radius * (1 + 1e-9)
        return np.searchsorted(positions, positions + reach, side="right") - 1
    steps = np.diff(positions)
    joined, moves = np.ones(len(steps), bool), steps[steps > 0]
    if moves.size:
        usual = ndimage.percentile_filter(
            moves, 75, size=_GAP_WINDOW, mode="constant", cval=np.median(moves)
        )
        joined[steps > 0] = moves <= _GAP_RATIO * usual
    return np.arange(len(positions)) + np.append(joined, False)
