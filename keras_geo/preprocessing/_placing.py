"""Moves tensors between a table's columns and the features of a geometry."""

import math

import keras
import numpy as np

from keras_geo._backend import full_precision
from keras_geo.geometry import Layout, Part, Wiring
from keras_geo.layers import MaskedDense, Pooling
from keras_geo.preprocessing._features import Features, Tensor


def place(x: Tensor, layout: Layout) -> Tensor:
    """Maps a flat tensor of the columns to `(batch, features, channels)` on the geometry."""
    x = keras.layers.Reshape((x.shape[1] // layout.channels, layout.channels))(x)
    return x if layout.placement is None else Pooling(layout.placement)(x)


def select(x: Tensor, part: Part) -> Tensor:
    """Maps a tensor of all the columns, in any shape, to the flat columns of a part."""
    size, count, dtype = math.prod(x.shape[1:]), len(part.columns), full_precision()
    wiring = Wiring(part.columns, np.arange(count), shape=(size, count))
    x = Pooling(wiring, dtype=dtype)(keras.layers.Reshape((size, 1), dtype=dtype)(x))
    return keras.layers.Reshape((count,), dtype=dtype)(x)


def part_of(columns: Features, part: Part) -> Features:
    return Features(select(columns.tensor, part), columns.values[:, part.columns])


def unplace(x: Tensor, layout: Layout) -> Tensor:
    """Maps a flat tensor on the geometry back to the columns. Those not on it get 0."""
    if layout.placement is None:
        return x
    back = layout.placement.transpose()
    return MaskedDense(back, use_bias=False, kernel_initializer="ones", trainable=False)(x)
