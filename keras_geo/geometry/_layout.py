"""How a table's columns sit on a geometry."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import as_names, match_columns
from keras_geo.geometry._base import Geometry, Sum
from keras_geo.geometry._predecessors import predecessors
from keras_geo.geometry._regions import compose
from keras_geo.geometry._wiring import ProductWiring, Wiring


class Layout:
    """Joins samples of `shape` to a geometry: by name where both have names, else by position.

    Attributes:
        shape: The shape of one sample.
        geometry: The geometry, with its features in order: see `Geometry.ordered`.
        channels: The number of values that each of its features has.
        placement: The wiring from the columns to its features, or None where they are the same.
    """

    def __init__(
        self, geometry: Geometry, shape: tuple[int, ...], names: Sequence[str] | None = None
    ) -> None:
        self.shape, self.channels = shape, 1
        self.placement = _by_name(geometry.feature_names, names)
        expected = (geometry.input_shape, (math.prod(geometry.input_shape),))
        if self.placement is None and shape not in expected:
            if shape[:-1] not in expected:
                raise ValueError(
                    f"X has samples of shape {shape}, but {geometry!r} takes {expected[0]}, flat "
                    "or with a last axis of channels. Pass one row per sample, with the axes in "
                    "the geometry's order, or make the geometry from the same columns."
                )
            self.channels = shape[-1]
        order, self.geometry = geometry.ordered()
        if order is not None:
            self.placement = compose(self.placement, order) if self.placement else order

    @property
    def is_sequence(self) -> bool:
        """Whether each row is one series or spectrum."""
        return len(self.geometry.shape) == self.channels == 1 and self.geometry.is_ordered

    def members(self, region: Wiring | None) -> Wiring:
        """Returns the wiring from the flat columns to a region's nodes, or else to the features."""
        region = region or Wiring.identity(math.prod(self.geometry.input_shape))
        region = region if self.placement is None else compose(self.placement, region)
        if self.channels == 1:
            return region
        return ProductWiring([region, Wiring.from_parents(np.zeros(self.channels, int))])

    def predecessors(self, *, nearest: bool = False) -> NDArray[np.intp]:
        """Returns `(columns, k)`: a few neighbours of each flat column, padded with -1.

        The `nearest` are only the one before it along each line or circle.
        """
        table = self._in_order(nearest)
        if self.placement is None:
            return table
        # A column stands at one of its features, and a feature is read from one of its columns.
        inputs, outputs = (
            np.add.outer(ends * self.channels, np.arange(self.channels)).ravel()
            for ends in self.placement.edges[:2]
        )
        features, columns = np.full(math.prod(self.shape), -1), np.full(len(table) + 1, -1)
        features[inputs], columns[outputs] = outputs, inputs
        table = columns[table[features]]
        is_other = table != np.arange(len(table))[:, None]
        return np.where(is_other & (features >= 0)[:, None], table, -1)

    def _in_order(self, nearest: bool) -> NDArray[np.intp]:
        """Returns the predecessors of the geometry's own features. Each block has its own."""
        if not isinstance(self.geometry, Sum):
            return predecessors(self.geometry, self.channels, nearest=nearest)
        tables = [
            Layout(block, (*block.input_shape, self.channels)).predecessors(nearest=nearest)
            for block in self.geometry.blocks
        ]
        joined, start = np.full((sum(map(len, tables)), max(t.shape[1] for t in tables)), -1), 0
        for table in tables:
            joined[start : start + len(table), : table.shape[1]] = table + start * (table >= 0)
            start += len(table)
        return joined


def _by_name(wanted: Sequence[str] | None, names: Sequence[str] | None) -> Wiring | None:
    if wanted is None or names is None:
        return None
    if tuple(wanted) == as_names(range(len(wanted))) and set(wanted).isdisjoint(names):
        return None  # Nodes that are only numbered have no names to match.
    remedy = (
        "Make the geometry with `feature_names=X.columns`; or to match by position, pass "
        "`X.to_numpy()`."
    )
    columns = match_columns(wanted, names, what="the geometry's features", remedy=remedy)
    if np.array_equal(columns, np.arange(len(names))):
        return None
    return Wiring(columns, np.arange(len(wanted)), shape=(len(names), len(wanted)))
