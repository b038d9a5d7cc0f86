"""The layer that says how closely, and how often, short shapes occur in a series."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_geo.layers.kernels import conv, gather, product
from keras_geo.layers.preprocessing import Measured

Tensor = Any

# Keeps the slope of a root finite.
_SOFT = 1e-3


@keras.saving.register_keras_serializable("keras_geo")
class Shapelets(Measured):
    """Compares each window of `(batch, nodes, channels)` with each shapelet (Ye and Keogh, 2009).

    Returns `(batch, 3 * shapelets)`: the least distance after centring and scaling the window,
    the least distance as it is, and the root of the share of windows that match.

    Args:
        shapes: `(width, channels, shapelets)`.
        reads: `(channels, shapelets)`: 1 for each channel that a shapelet is compared on, else 0.
        threshold: The correlation with each shapelet from which a window starts to match.
        flat: The variance below which a window counts as flat.
    """

    _names = ("shapes", "reads", "threshold", "flat")

    def call(self, inputs: Tensor) -> Tensor:
        correlations, distances = self.compare(inputs)
        threshold = ops.convert_to_tensor(self.weights[2])
        matches = ops.clip((correlations - threshold) * (3 / (1 + _SOFT - threshold)), 0, 1)
        best = ops.max(correlations, 1, initial=-1.0)
        parts = [1 - best, ops.min(distances, 1, initial=np.inf), ops.mean(matches, 1)]
        return ops.sqrt(ops.relu(ops.concatenate(parts, 1)) + _SOFT)

    def compare(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Returns `(batch, windows, shapelets)` correlations and squared distances."""
        shapes, reads, _, flat = (ops.convert_to_tensor(weight) for weight in self.weights)
        (width, channels, _), shapes = shapes.shape, shapes * reads
        centred = shapes - ops.mean(shapes, 0)
        centred *= ops.rsqrt(ops.sum(centred * centred, (0, 1)) + 1e-12)
        places = np.add.outer(np.arange(width), np.arange(x.shape[1] - width + 1))
        windows = gather(x, places.astype(np.int32), axis=1)
        energy = ops.sum(windows * windows, 1)
        spread = ops.sum(ops.square(windows - ops.mean(windows, 1, keepdims=True)), 1)
        if channels > 1:
            energy, spread = (product(ops.matmul, own, reads) for own in (energy, spread))
        correlations = conv(x, centred) * ops.rsqrt(spread + (flat * width + 1e-12))
        return correlations, conv(x, -2 * shapes) + energy + ops.sum(shapes * shapes, (0, 1))

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (input_shape[0], 3 * self.weights[0].shape[2])
