"""Moves tensors between a table's columns and the features of a geometry."""

import keras

from keras_geo.geometry import Layout
from keras_geo.layers import MaskedDense, Pooling
from keras_geo.preprocessing._features import Tensor


def place(x: Tensor, layout: Layout) -> Tensor:
    """Maps a flat tensor of the columns to `(batch, features, channels)` on the geometry."""
    x = keras.layers.Reshape((x.shape[1] // layout.channels, layout.channels))(x)
    return x if layout.placement is None else Pooling(layout.placement)(x)


def unplace(x: Tensor, layout: Layout) -> Tensor:
    """Maps a flat tensor on the geometry back to the columns. Those not on it get 0."""
    if layout.placement is None:
        return x
    back = layout.placement.transpose()
    return MaskedDense(back, use_bias=False, kernel_initializer="ones", trainable=False)(x)
