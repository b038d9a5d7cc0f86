"""Divides a table's columns into the parts that a model reads in different ways."""

import math
import operator
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo.geometry._base import Geometry, summands
from keras_geo.geometry._channels import Channels
from keras_geo.geometry._lattices import Line
from keras_geo.geometry._layout import Layout


class Part(NamedTuple):
    """Some of a sample's positions, in a new order. A position has one value per input channel."""

    positions: NDArray[np.intp]
    layout: Layout

    @property
    def columns(self) -> NDArray[np.intp]:
        """The flat columns that the part's own are."""
        channels = math.prod(self.layout.shape) // len(self.positions)
        return np.add.outer(self.positions * channels, np.arange(channels)).ravel()


def blocks_of(layout: Layout) -> list[Part]:
    """Returns the blocks of a sum, or the whole of any other geometry."""
    positions, geometry = np.arange(math.prod(layout.shape) // layout.channels), layout.geometry
    if layout.placement is not None:
        inputs, outputs = layout.placement.edges[:2]
        positions = inputs[np.unique(outputs, return_index=True)[1]].astype(np.intp)
    blocks = summands(geometry)
    ends = np.cumsum([math.prod(block.input_shape) for block in blocks])[:-1]
    return [
        Part(own, _layout(block, layout.channels))
        for own, block in zip(np.split(positions, ends), blocks, strict=True)
    ]


def with_channels_last(part: Part) -> Part:
    """Turns any `Channels` factors into values at each node of the other factors."""
    geometry = part.layout.geometry
    moved = [axis for axis, factor in enumerate(geometry.factors) if isinstance(factor, Channels)]
    if not moved:
        return part
    order = blocks_of(part.layout)[0].positions.reshape(geometry.input_shape)
    order = np.moveaxis(order, moved, range(-len(moved), 0)).ravel()
    kept = [factor for factor in geometry.factors if not isinstance(factor, Channels)]
    channels = part.layout.channels * math.prod(geometry.shape[axis] for axis in moved)
    return Part(part.positions[order], _layout(reduce(operator.mul, kept or [Line(1)]), channels))


def _layout(geometry: Geometry, channels: int) -> Layout:
    return Layout(geometry, (*geometry.input_shape, *[channels] * (channels > 1)))
