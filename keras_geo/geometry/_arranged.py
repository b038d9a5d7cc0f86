"""A lattice that was found among a table's columns."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from keras_geo.geometry._base import Geometry
from keras_geo.geometry._wiring import Wiring


class Arranged(Geometry):
    """A lattice, or blocks side by side, whose nodes are a table's columns, in an order of its own.

    Args:
        lattice: The geometry of the nodes.
        membership: The wiring from columns to nodes. A node is the mean of its columns.
        agreement: How well the columns fit the lattice, from 0 to 1.
        feature_names: The columns' names, if they have any.
    """

    def __init__(
        self,
        lattice: Geometry,
        membership: Wiring,
        agreement: float,
        feature_names: tuple[str, ...] | None = None,
    ) -> None:
        self._lattice, self._membership = lattice, membership
        self._agreement, self._feature_names = agreement, feature_names

    @property
    def lattice(self) -> Geometry:
        return self._lattice

    @property
    def agreement(self) -> float:
        return self._agreement

    @property
    def reordered(self) -> bool:
        """Whether the nodes differ from the columns in their given order."""
        return not np.array_equal(self._membership.edges.inputs, np.arange(self.input_shape[0]))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._lattice.shape

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self._membership.shape[:1]

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._feature_names

    @property
    def membership(self) -> Wiring:
        return self._membership

    @property
    def factors(self) -> tuple[Geometry, ...]:
        return self._lattice.factors

    @property
    def is_lattice(self) -> bool:
        return self._lattice.is_lattice

    def ordered(self) -> tuple[Wiring | None, Geometry]:
        is_same = not self.reordered and self.input_shape == (self.num_nodes,)
        return None if is_same else self._membership, self._lattice

    def neighbors(self) -> Wiring:
        return self._lattice.neighbors()

    def coarsen(self) -> tuple[Geometry, Wiring]:
        return self._lattice.coarsen()

    def _key(self) -> Hashable:
        return self._lattice, self._membership, self._feature_names

    def __repr__(self) -> str:
        order = "reordered" if self.reordered else "in their given order"
        columns = f"{self.input_shape[0]} columns, {order}"
        return f"<{self._lattice!r} of {columns}; agreement {self._agreement:.2f}>"
