"""The layer that makes a bank of filters compete at each pixel."""

from typing import Any

import keras
from keras import ops

Tensor = Any

# Brings the pooled responses to a standardised image to about unit variance.
_GAIN = 12.0


@keras.saving.register_keras_serializable("keras_geo")
class Sharpen(keras.layers.Layer):
    """Keeps the responses near the strongest at each pixel, and centres them.

    A rectified edge filter answers to half of all directions, so sixteen of them say little
    more than four. With `r = relu(x)` this computes `r * (r / max(r)) ** 7`, less its mean and
    times a constant. The maximum and the mean are over the filters, on axis 3.
    """

    def call(self, inputs: Tensor) -> Tensor:
        responses = ops.relu(inputs)
        strongest = ops.max(responses, 3, keepdims=True, initial=0.0) + 1e-3
        shares = responses / strongest
        for _ in range(3):
            shares = shares * shares
        shares = shares - ops.mean(shares, 3, keepdims=True)
        return shares * (strongest * _GAIN)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape
