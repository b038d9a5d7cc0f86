"""The layers that rectify and summarise the responses of fixed filters."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_geo.layers.kernels import product
from keras_geo.layers.preprocessing import Measured

Tensor = Any
Shape = tuple[Any, ...]

# Brings the pooled responses to a standardised image to about unit variance.
_GAIN = 12.0
# Added to a covariance's eigenvalues, as a share of their mean.
_FLOOR = 0.02


@keras.saving.register_keras_serializable("keras_geo")
class Sharpen(keras.layers.Layer):
    """Keeps the responses near the strongest at each pixel, and centres them.

    A rectified edge filter answers to half of all directions, so sixteen of them say little
    more than four. With `r = relu(x)` this computes `r * (r / max(r)) ** 7`, less its mean and
    times a constant. The maximum and the mean are over the filters, on axis 3.
    """

    def call(self, inputs: Tensor) -> Tensor:
        shares, strongest = _compete(inputs, 3)
        shares = shares - ops.mean(shares, 3, keepdims=True)
        return shares * (strongest * _GAIN)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


@keras.saving.register_keras_serializable("keras_geo")
class Compete(keras.layers.Layer):
    """Says which filters of a group answer best at each node, and how strongly.

    Takes `(batch, nodes, size * groups)`, with the group varying fastest. With `r = relu(x)`
    and the maximum over each group, returns `(r / max(r)) ** 8`, and that times `max(r)`.
    Counts of such wins are the features of Hydra (Dempster, Schmidt and Webb, 2023).

    Args:
        size: The number of filters in a group.
    """

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size

    def call(self, inputs: Tensor) -> list[Tensor]:
        return _wins(inputs, self.size)

    def compute_output_shape(self, input_shape: Shape) -> list[Shape]:
        return [input_shape, input_shape]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size}


@keras.saving.register_keras_serializable("keras_geo")
class Tally(Measured):
    """Summarises `(batch, nodes, filters)` responses in three flat rows.

    The counts are the share of responses above a threshold, and the root of the share that win
    as in `Compete`. The strengths are the root of the mean winning response, and the largest
    response. The third row has all but that last, for each stretch of the nodes.

    Args:
        low: For each filter, the response that starts to count as above the threshold.
        high: The response that counts in full.
        size: The number of filters in a group.
        stretches: The most stretches to cut the nodes into.
    """

    _names = ("low", "high")

    def __init__(self, *arrays: Any, size: int, stretches: int, **kwargs: Any) -> None:
        super().__init__(*arrays, **kwargs)
        self.size, self.stretches = size, stretches

    def call(self, inputs: Tensor) -> list[Tensor]:
        low, high = (ops.convert_to_tensor(weight) for weight in self.weights)
        width, filters = math.ceil(inputs.shape[1] / self.stretches), inputs.shape[2]
        above, *wins = (
            ops.average_pool(x, width, width, "same", "channels_last")
            for x in (ops.minimum(ops.maximum(inputs, low), high), *_wins(inputs, self.size))
        )
        above, wins = (above - low) / (high - low), ops.concatenate(wins, 2)
        local = ops.concatenate([above, root(wins)], 2)
        peaks = ops.max(inputs, 1, initial=-np.inf)
        whole = ops.concatenate([ops.mean(above, 1), root(ops.mean(wins, 1)), peaks], 1)
        return [*ops.split(whole, 2, 1), ops.reshape(local, (-1, local.shape[1] * 3 * filters))]

    def compute_output_shape(self, input_shape: Shape) -> list[Shape]:
        batch, nodes, filters = input_shape
        stretches = math.ceil(nodes / math.ceil(nodes / self.stretches))
        return [(batch, times * filters) for times in (2, 2, 3 * stretches)]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size, "stretches": self.stretches}


@keras.saving.register_keras_serializable("keras_geo")
class LogCovariance(keras.layers.Layer):
    """Maps `(batch, nodes, channels)` to about the matrix logarithm of the channels' covariance.

    The logarithm makes weak sources count beside strong ones (Barachant and others, 2012).
    """

    def call(self, inputs: Tensor) -> Tensor:
        centred = inputs - ops.mean(inputs, 1, keepdims=True)
        matrix = product(ops.matmul, ops.transpose(centred, (0, 2, 1)), centred)
        return matrix_log(matrix / inputs.shape[1], _FLOOR, (16, 10, 7))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], input_shape[2], input_shape[2])


@keras.saving.register_keras_serializable("keras_geo")
def root(x: Tensor) -> Tensor:
    """The square root of pooled responses, moved just enough to have a slope at 0."""
    return ops.sqrt(x + 1e-3)


def matrix_log(matrix: Tensor, floor: float, steps: Sequence[int]) -> Tensor:
    """Returns about the logarithm of `(batch, n, n)` covariances, as `8 (A ** (1 / 8) - I)`.

    Each of the three roots takes so many Newton-Schulz `steps`, which are only matrix products.
    `floor` is added to the eigenvalues, as a share of their mean.
    """
    identity = ops.eye(matrix.shape[1], dtype=matrix.dtype)
    size = ops.sum(matrix * identity, (1, 2), keepdims=True) + 1e-6
    if matrix.shape[1] == 1:
        return ops.log(size)
    matrix = matrix / size + identity * (floor / matrix.shape[1])
    for count in steps:
        inverse = identity
        for _ in range(count):
            factor = 1.5 * identity - 0.5 * product(ops.matmul, inverse, matrix)
            matrix, inverse = (
                product(ops.matmul, matrix, factor),
                product(ops.matmul, factor, inverse),
            )
    return 8 * (matrix - identity) + ops.log(size) * identity


def _wins(x: Tensor, size: int) -> list[Tensor]:
    _, nodes, channels = x.shape
    shares, strongest = _compete(ops.reshape(x, (-1, size, channels // size)), 1)
    return [ops.reshape(own, (-1, nodes, channels)) for own in (shares, shares * strongest)]


def _compete(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    responses = ops.relu(x)
    strongest = ops.max(responses, axis, keepdims=True, initial=0.0) + 1e-3
    shares = responses / strongest
    for _ in range(3):
        shares = shares * shares
    return shares, strongest
