"""The layers that describe the channels of a signal in bands of frequency."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray
from scipy import signal

from keras_geo.layers.kernels import constant, product
from keras_geo.layers.preprocessing import Measured
from keras_geo.layers.responses import matrix_log

Tensor = Any
Shape = tuple[Any, ...]

# A longer signal is cut into frames that overlap by about half.
_FRAME = 512
_TAPERED = 0.25
# Added to the eigenvalues, as a share of their mean: a narrow band holds only a few samples.
_FLOOR = 0.5


@keras.saving.register_keras_serializable("keras_geo")
class BandCovariance(keras.layers.Layer):
    """Maps `(batch, nodes, channels)` to `(batch, bands, channels, channels)`.

    Each band is a triangle on the Fourier spectrum, from the centre below it to the one above.

    Args:
        growth: The step from one centre to the next, as a share of its frequency.
        least: The least step, in cycles per frame.
        periodic: Whether the signal closes on itself, and so needs no taper.
    """

    def __init__(self, growth: float, least: int, periodic: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.growth, self.least, self.periodic = growth, least, periodic

    def call(self, inputs: Tensor) -> Tensor:
        _, nodes, channels = inputs.shape
        size = min(nodes, _FRAME)
        starts = np.linspace(0, nodes - size, math.ceil(2 * nodes / size) - 1).astype(np.int32)
        x = ops.transpose(inputs, (0, 2, 1))
        if len(starts) > 1:
            x = ops.take(x, np.add.outer(starts, np.arange(size, dtype=np.int32)).ravel(), axis=2)
        waves = self._waves(size, tapered=nodes > size or not self.periodic)
        x = product(ops.matmul, ops.reshape(x, (-1, size)), constant(waves))
        # A cosine and a sine of each frame are so many samples of one frequency.
        x = ops.reshape(x, (-1, channels, 2 * len(starts), size // 2 + 1))
        bins, gains = self._bands(size)
        x = ops.transpose(x, (0, 3, 2, 1))
        x = ops.take(x, bins.ravel(), axis=1) * gains.reshape(-1, 1, 1)
        x = ops.reshape(x, (-1, bins.shape[1] * 2 * len(starts), channels))
        x = product(ops.matmul, ops.transpose(x, (0, 2, 1)), x)
        return ops.reshape(x, (-1, len(bins), channels, channels))

    def _waves(self, size: int, *, tapered: bool) -> NDArray:
        angles = 2 * np.pi * np.outer(np.arange(size), np.arange(size // 2 + 1)) / size
        waves = np.hstack([np.cos(angles), np.sin(angles)])
        waves *= signal.windows.tukey(size, _TAPERED * tapered)[:, None] / math.sqrt(size)
        return (waves - waves.mean(axis=0)).astype(self.compute_dtype)

    def _bands(self, size: int) -> tuple[NDArray, NDArray]:
        """Returns each band's frequencies, padded to one length, and the roots of their weights."""
        centres = [0.0, 1.0]
        while centres[-1] < size / 2 or len(centres) < 3:
            centres.append(centres[-1] + max(self.least, centres[-1] * self.growth))
        corners = np.lib.stride_tricks.sliding_window_view(centres, 3)
        weights = np.array([np.interp(np.arange(size // 2 + 1), c, [0, 1, 0]) for c in corners])
        bins = np.argsort(-weights, axis=1, kind="stable")[:, : np.sum(weights > 0, axis=1).max()]
        gains = np.sqrt(np.take_along_axis(weights, bins, 1))
        return bins.astype(np.int32), gains.astype(self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, nodes, channels = input_shape
        return (batch, len(self._bands(min(nodes, _FRAME))[0]), channels, channels)

    def get_config(self) -> dict[str, Any]:
        own = {"growth": self.growth, "least": self.least, "periodic": self.periodic}
        return {**super().get_config(), **own}


@keras.saving.register_keras_serializable("keras_geo")
class Tangent(Measured):
    """Maps each band's covariance to the tangent space at its mean (Barachant and others, 2012).

    That is the upper triangle of about `log(W C W)`, with the bands side by side.

    Args:
        whitening: `(bands, channels, channels)`: `W`, the inverse root of each band's mean.
    """

    _names = ("whitening",)

    def call(self, inputs: Tensor) -> Tensor:
        channels, whitening = inputs.shape[2], ops.convert_to_tensor(self.weights[0])
        x = product(ops.matmul, product(ops.matmul, whitening, inputs), whitening)
        # A step raises the least eigenvalue 2.25 times, and each root halves its logarithm.
        first = math.log((1 + 1 / _FLOOR) * channels, 2.25)
        steps = [math.ceil(first / 2**root) + 3 for root in range(3)]
        x = matrix_log(ops.reshape(x, (-1, channels, channels)), _FLOOR, steps)
        upper = np.flatnonzero(np.triu(np.ones((channels, channels)))).astype(np.int32)
        x = ops.take(ops.reshape(x, (-1, channels**2)), upper, axis=1)
        return ops.reshape(x, (-1, 1, inputs.shape[1] * len(upper)))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, bands, channels, _ = input_shape
        return (batch, 1, bands * channels * (channels + 1) // 2)
