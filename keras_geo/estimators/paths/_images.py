"""Paths on images and volumes: filter responses, averaged over patches."""

import math

import keras

from keras_geo.estimators._signals import GROUP, Signals, convolve, rooted, taps
from keras_geo.estimators.paths._family import FilterFamily, Tensor
from keras_geo.geometry import Circle
from keras_geo.layers.responses import Compete
from keras_geo.networks import edge_responses, pool_patches

_ANGLES = 16
_COLOURS = 4


class Edges(FilterFamily):
    """How much each patch of an image has of an edge at each angle."""

    def features(self, signals: Signals) -> dict[str, Tensor]:
        image, channels = signals.lattice(1), signals.tensor.shape[2]
        if len(signals.axes) != 2 or channels > _COLOURS or not image.is_lattice:
            return {}
        x = edge_responses(signals.tensor, image, Circle(_ANGLES))
        x = keras.layers.Reshape((image.num_nodes, _ANGLES * channels))(x)
        return {"edges": rooted(pool_patches(Compete(_ANGLES)(x)[1], image))}


class Textures(FilterFamily):
    """How strongly each patch answers to small random filters."""

    def features(self, signals: Signals) -> dict[str, Tensor]:
        if len(signals.axes) < 2:
            return {}
        lattice, count = signals.lattice(1), GROUP * math.ceil(4 * signals.width)
        kernel = signals.random.normal(size=(taps(lattice), signals.tensor.shape[2], count))
        # An eighth of the filters see brightness, and the others only contrast.
        kernel[..., count // 8 :] -= kernel[..., count // 8 :].mean(0)
        kernel /= math.sqrt(kernel[..., 0].size)
        responses = convolve(signals.tensor, lattice, kernel, "relu")
        return {"textures": rooted(pool_patches(responses, lattice))}
