"""How a table's columns sit on a geometry."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_geo.geometry import Geometry, Line, Wiring
from keras_geo.geometry._arranged import Arranged
from keras_geo.geometry._regions import compose
from keras_geo.geometry._uneven import UnevenLine
from keras_geo.geometry._wiring import ProductWiring
from keras_geo.layers import MaskedDense, Pooling


class Layout:
    """Joins samples of `shape` to a geometry: by name where both have names, else by position.

    Attributes:
        shape: The shape of one sample.
        geometry: The geometry, with a found order or uneven positions reduced to a lattice.
        channels: The number of values that each of its features has.
        placement: The wiring from the columns to its features, or None where they are the same.
    """

    def __init__(
        self, geometry: Geometry, shape: tuple[int, ...], names: Sequence[str] | None = None
    ) -> None:
        self.shape, self.channels = shape, 1
        self.placement = _by_name(geometry.feature_names, names)
        own = geometry.input_shape
        if self.placement is None and shape not in (own, (math.prod(own),)):
            if shape[:-1] not in (own, (math.prod(own),)):
                raise ValueError(
                    f"X has samples of shape {shape}, but {geometry!r} takes {own}, flat or with "
                    "a last axis of channels. Pass one row per sample, with the axes in the "
                    "geometry's order, or make the geometry from the same columns."
                )
            self.channels = shape[-1]
        order = None
        if isinstance(geometry, Arranged):
            order, geometry = geometry.membership if geometry.reordered else None, geometry.lattice
        elif isinstance(geometry, UnevenLine):
            order, geometry = geometry.ordering, Line(geometry.num_nodes)
        if order is not None:
            self.placement = compose(self.placement, order) if self.placement else order
        self.geometry = geometry

    @property
    def is_sequence(self) -> bool:
        """Whether each row is one series or spectrum."""
        return len(self.geometry.shape) == self.channels == 1 and self.geometry.is_lattice

    def place(self, x: Any) -> Any:
        """Maps a flat tensor of the columns to `(batch, features, channels)` on the geometry."""
        x = keras.layers.Reshape((x.shape[1] // self.channels, self.channels))(x)
        return x if self.placement is None else Pooling(self.placement)(x)

    def restore(self, x: Any) -> Any:
        """Maps a flat tensor on the geometry back to the columns. Those not on it get 0."""
        if self.placement is None:
            return x
        layer = MaskedDense(self.placement.transpose(), use_bias=False, kernel_initializer="ones")
        return layer(x)

    def members(self, region: Wiring | None) -> Wiring:
        """Returns the wiring from the flat columns to a region's nodes, or else to the features."""
        region = region or Wiring.identity(math.prod(self.geometry.input_shape))
        region = region if self.placement is None else compose(self.placement, region)
        if self.channels == 1:
            return region
        return ProductWiring([region, Wiring.from_parents(np.zeros(self.channels, int))])


def _by_name(wanted: Sequence[str] | None, names: Sequence[str] | None) -> Wiring | None:
    """Wholly other names may be a relabelling, so those go by position."""
    if wanted is None or names is None or tuple(wanted) == tuple(names):
        return None
    if not set(wanted) <= set(names):
        wanted, names = ([name.strip().casefold() for name in own] for own in (wanted, names))
    places = {name: place for place, name in enumerate(names)}
    missing = [name for name in wanted if name not in places]
    if len(missing) == len(wanted):
        return None
    if missing or len(places) < len(names):
        cause = f"X lacks {missing[:5]}" if missing else "some names in X repeat"
        raise ValueError(
            f"The columns of X cannot be matched to the geometry's features: {cause}. "
            "Make the geometry with `feature_names=X.columns`."
        )
    inputs = [places[name] for name in wanted]
    return Wiring(inputs, np.arange(len(wanted)), shape=(len(names), len(wanted)))
