"""Features that have no order."""

from __future__ import annotations

from collections.abc import Hashable

from keras_geo._checks import check_count, check_size
from keras_geo.geometry._base import Geometry
from keras_geo.geometry._wiring import Wiring


class Channels(Geometry):
    """Features with no order, such as the electrodes of a recording or a sample's covariates.

    No channel is nearer to one than to another, and pooling never merges them. A model reads all
    of them together: `Channels(8) * Line(512)` is one series with eight values at each step.

    Args:
        n: The number of features.

    Example:
        >>> from keras_geo import Line
        >>> (Channels(8) * Line(512)).coarsen()[0]
        Channels(8) * Line(256)
    """

    def __init__(self, n: int) -> None:
        self._n = check_count("n", n)
        check_size(repr(self), nodes=self._n)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._n,)

    def neighbors(self) -> Wiring:
        return Wiring.identity(self._n)

    def coarsen(self) -> tuple[Geometry, Wiring]:
        return self, Wiring.identity(self._n)

    def _key(self) -> Hashable:
        return type(self), self._n

    def __repr__(self) -> str:
        return f"Channels({self._n})"
