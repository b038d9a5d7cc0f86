"""Circle features: an image's responses to fixed filters, and their averages over patches."""

from typing import Any

import keras

from keras_geo.geometry import Circle, Geometry, patches
from keras_geo.layers import FixedFilters, Pooling

Tensor = Any

_MOST_PATCHES = 64


def edge_responses(x: Tensor, image: Geometry, filters: Geometry) -> Tensor:
    """Maps `(batch, pixels, channels)` to `(batch, height, width, filters, channels)`."""
    x = keras.layers.Reshape((*image.shape, x.shape[2]))(x)
    periodic = [isinstance(factor, Circle) for factor in image.factors]
    return FixedFilters(filters, periodic=periodic)(x)


def pool_patches(x: Tensor, lattice: Geometry) -> Tensor:
    """Averages `(batch, nodes, channels)` over overlapping patches, four nodes apart or further."""
    for level in range(lattice.num_nodes.bit_length()):
        coarse, pooling = lattice.coarsen()
        if coarse.num_nodes <= _MOST_PATCHES and (level or min(coarse.shape) <= 4):
            break
        lattice, x = coarse, Pooling(pooling)(x)
    return Pooling(patches(lattice))(x)
