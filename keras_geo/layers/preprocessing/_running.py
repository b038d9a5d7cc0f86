"""The layers that learn the units of their data from the batches that train a model."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
from keras import ops

from keras_geo._backend import full_precision

Tensor = Any
Shape = tuple[Any, ...]

# A smaller deviation, as a share of the mean, is lost in float32's sums.
_ROUNDING = 1e-5
# A batch of fewer rows says too little by itself, so it borrows from the running statistics.
_ENOUGH_ROWS = 16
# Learned features drift. Their statistics describe the last eighth of the rows, up to this many.
_RECENCY, _MEMORY = 8, 1_600


class _Running(keras.layers.Layer):
    """Keeps the mean and the variance of its training rows, pooled over `axes` of a sample."""

    def __init__(self, axes: Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**{"dtype": full_precision(), **kwargs})
        self.axes = tuple(axes)

    def build(self, input_shape: Shape) -> None:
        shape = [1 if axis in self.axes else size for axis, size in enumerate(input_shape[1:])]
        self.rows, self.mean, self.variance = (
            self.add_weight(shape, start, name=name, trainable=False, aggregation="mean")
            for name, start in (("rows", "zeros"), ("mean", "zeros"), ("variance", "ones"))
        )

    def _observe(self, x: Tensor, *, drifts: bool = False) -> tuple[Tensor, Tensor]:
        """Takes in a batch's finite values, and returns the mean and variance to use for it."""

        def total(values: Tensor) -> Tensor:
            return ops.sum(values, (0, *(axis + 1 for axis in self.axes)), keepdims=True)[0]

        known, mean, variance = ops.isfinite(x), self.mean * 1, self.variance * 1
        count = total(ops.cast(known, x.dtype))
        step = total(ops.where(known, x, mean) - mean) / ops.maximum(count, 1)
        spread = total(ops.square(ops.where(known, x - (mean + step), 0.0))) / ops.maximum(count, 1)
        rows = count / math.prod(x.shape[axis + 1] for axis in self.axes)
        weight = rows * _RECENCY if drifts else rows
        share = used = weight / ops.maximum(self.rows + weight, 1e-30)
        if drifts:
            share = ops.maximum(share, ops.minimum(rows / _MEMORY, 1))
            used = ops.maximum(share, ops.minimum(rows / _ENOUGH_ROWS, 1))
        # The variance of a mixture of the batch and the earlier rows.
        change = spread + (1 - used) * step * step
        self.rows.assign(self.rows + rows)
        self.mean.assign(ops.stop_gradient(mean + share * step))
        self.variance.assign(ops.stop_gradient((1 - share) * variance + share * change))
        return mean + used * step, (1 - used) * variance + used * change

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "axes": list(self.axes)}


@keras.saving.register_keras_serializable("keras_geo")
class RunningStandardize(_Running):
    """Standardises by the rows that it has been trained on. A NaN stays one.

    Args:
        axes: The axes of a sample that share one mean and variance.
        drifts: Whether the input is learned. Training then uses each batch's own statistics, as
            batch normalisation does, but the first batch and a tiny one do no harm.
        floor: The share of the mean variance that is added to each, so that nearly constant
            values count for less.
        limit: The largest standard score.
        gain: Multiplies the result.
        trust: Multiplies it outside training, which shrinks whatever was learned from it.
    """

    def __init__(
        self,
        axes: Sequence[int] = (),
        *,
        drifts: bool = False,
        floor: float = 0.0,
        limit: float | None = None,
        gain: float = 1.0,
        trust: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(axes, **kwargs)
        self.drifts, self.floor, self.limit = drifts, floor, limit
        self.gain, self.trust = gain, trust

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        mean, variance = self.mean, self.variance
        if training and self.trainable:
            mean, variance = self._observe(inputs, drifts=self.drifts)
        least = self.floor * ops.mean(
            variance, None if len(variance.shape) < 2 else 0
        ) + ops.square(_ROUNDING * mean)
        least = ops.stop_gradient(least) + (1e-9 if self.drifts else 1e-36)
        z = (inputs - mean) * ops.rsqrt(variance + least)
        if self.limit is not None:
            z = ops.where(ops.abs(z) > self.limit, ops.sign(z) * self.limit, z)
        return z * (self.gain if training else self.gain * self.trust)

    def get_config(self) -> dict[str, Any]:
        names = ("drifts", "floor", "limit", "gain", "trust")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


@keras.saving.register_keras_serializable("keras_geo")
class RunningUnstandardize(_Running):
    """Turns standard scores into the units of the targets that it has been trained on.

    Only a loss sees targets. So in training the output carries the function `in_units_of`, as
    Keras's softmax carries its logits, and `SquaredError` calls it. Any other loss leaves the
    units as they are.
    """

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        outputs = inputs * _scale(self.mean, self.variance) + self.mean
        if training and self.trainable:
            outputs.in_units_of = partial(self._in_units_of, inputs)
        return outputs

    def _in_units_of(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Returns predictions in the updated units, with the gradient of a standardised loss."""
        mean, variance = self._observe(ops.reshape(targets, (-1, *scores.shape[1:])))
        fixed, scale = ops.stop_gradient(scores), _scale(mean, variance)
        return fixed * scale + mean + (scores - fixed) / scale


def _scale(mean: Tensor, variance: Tensor) -> Tensor:
    return ops.sqrt(variance + ops.square(_ROUNDING * mean) + 1e-30)
