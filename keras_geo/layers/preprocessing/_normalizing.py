"""The preprocessing layers that work on each row by itself. Tensors are (batch, features)."""

from typing import Any

import keras
import numpy as np
from keras import ops
from scipy import signal

from keras_geo._backend import full_precision
from keras_geo.layers.kernels import conv, product
from keras_geo.layers.preprocessing._scaling import Measured

Tensor = Any


class _RowWise(keras.layers.Layer):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": full_precision(), **kwargs})

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape


@keras.saving.register_keras_serializable("keras_geo")
class LogCountsPerMillion(_RowWise):
    """Computes `log(1 + 1e6 * x / sum(x))`. A negative count is taken as 0."""

    def call(self, inputs: Tensor) -> Tensor:
        counts = ops.maximum(inputs, 0.0)
        return ops.log1p(1e6 * _divide(counts, ops.sum(counts, -1, keepdims=True)))


@keras.saving.register_keras_serializable("keras_geo")
class UnitLength(_RowWise):
    """Scales each row to a root mean square of 1.

    Args:
        center: Whether to subtract the row's mean first, for the standard normal variate.
    """

    def __init__(self, center: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.center = center

    def call(self, inputs: Tensor) -> Tensor:
        # Brought below 1 first, large values cannot overflow when they are squared.
        x = _divide(inputs, ops.max(ops.abs(inputs), -1, keepdims=True, initial=0.0))
        x = x - ops.mean(x, -1, keepdims=True) if self.center else x
        return x * ops.rsqrt(ops.mean(x * x, -1, keepdims=True) + 1e-20)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "center": self.center}


@keras.saving.register_keras_serializable("keras_geo")
class SavitzkyGolay(_RowWise):
    """A derivative along the last axis, from a parabola fitted to each window.

    Equals `scipy.signal.savgol_filter(x, window, 2, deriv=order)`.

    Args:
        window: The number of points in each fit, which is odd.
        order: 1 for the slope, and 2 for the curvature.
    """

    def __init__(self, window: int, order: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.window, self.order = window, order

    def call(self, inputs: Tensor) -> Tensor:
        half = self.window // 2
        # Entry [i, j] is the share of a window's point i in the derivative at its point j.
        shares = signal.savgol_filter(np.eye(self.window), self.window, 2, deriv=self.order)
        shares, x = ops.cast(shares, inputs.dtype), ops.reshape(inputs, (-1, inputs.shape[-1]))
        # A derivative is a small difference of large values, so it needs every digit.
        middle = conv(x[..., None], shares[:, half, None, None], parts=3)
        start = product(ops.matmul, x[:, : self.window], shares[:, :half], parts=3)
        end = product(ops.matmul, x[:, -self.window :], shares[:, half + 1 :], parts=3)
        joined = ops.concatenate([start, middle[..., 0], end], 1)
        return ops.reshape(joined, (-1, *inputs.shape[1:]))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "window": self.window, "order": self.order}


@keras.saving.register_keras_serializable("keras_geo")
class WindowedSum(Measured):
    """Computes `y[j] = shares[j] @ x[starts[j]:][:k]`: a filter that varies along a line."""

    _names = ("starts", "shares")

    def call(self, inputs: Tensor) -> Tensor:
        size, window = self.shares.shape
        table = ops.cast(self.starts, "int32")[:, None] + np.arange(window, dtype=np.int32)
        return ops.sum(ops.take(inputs, ops.clip(table, 0, size - 1), axis=1) * self.shares, -1)


def _divide(x: Tensor, total: Tensor) -> Tensor:
    return x / ops.where(total > 0, total, 1.0)
