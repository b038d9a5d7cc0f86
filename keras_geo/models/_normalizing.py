"""The preprocessing layers that work on each row by itself. Tensors are (batch, features)."""

from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any


class _RowWise(keras.layers.Layer):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": keras.config.floatx(), **kwargs})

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
        half, places = self.window // 2, np.arange(self.window)
        parabolas = np.polynomial.polynomial.polyfit(places, np.eye(self.window), 2)
        derivatives = np.polynomial.polynomial.polyder(parabolas, self.order)
        # Entry [i, j] is the share of a window's point i in the derivative at its point j.
        shares = ops.cast(np.polynomial.polynomial.polyval(places, derivatives), inputs.dtype)
        x = ops.reshape(inputs, (-1, inputs.shape[-1]))
        middle = ops.conv(x[..., None], shares[:, half, None, None], data_format="channels_last")
        start = ops.matmul(x[:, : self.window], shares[:, :half])
        end = ops.matmul(x[:, -self.window :], shares[:, half + 1 :])
        joined = ops.concatenate([start, middle[..., 0], end], 1)
        return ops.reshape(joined, (-1, *inputs.shape[1:]))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "window": self.window, "order": self.order}


def _divide(x: Tensor, total: Tensor) -> Tensor:
    return x / ops.where(total > 0, total, 1.0)
