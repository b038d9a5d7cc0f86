"""The layers that learn the units of their data from the batches that train a model."""

import math
from collections.abc import Sequence
from contextvars import ContextVar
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
# Positions count in full where the mean row has this share of the variance, and not at all below
# the share that chance gives.
_ALIGNED, _CHANCE = 0.2, 0.005

_LAST_OUTPUT: ContextVar[tuple[Any, Any]] = ContextVar("last_output", default=(None, None))
"""A tensor of JAX's can carry no attribute, so the way from a layer to the loss is through this."""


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
class Deviations(RunningStandardize):
    """Standardises each node of standardised rows, and weighs them by what a position can say.

    Rows are aligned if their mean row has a good share of the variance. In smooth rows that are
    not, single positions only help to learn rows by heart. In white noise they are all there is.

    Args:
        unaligned: The least weight of smooth rows. Aligned ones have 1.
        white: The weight of rows whose neighbouring nodes are unrelated.
        **options: As for `RunningStandardize`.
    """

    def __init__(self, unaligned: float = 0.0, white: float = 0.0, **options: Any) -> None:
        super().__init__(**options)
        self.unaligned, self.white = unaligned, white

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        options = {"trainable": False, "aggregation": "mean"}
        self.roughness = self.add_weight((), "zeros", name="roughness", **options)
        self.likeness = self.add_weight((), "zeros", name="likeness", **options)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        z = super().call(inputs, training=training)
        if training and self.trainable and inputs.shape[1] > 1:
            self._observe_rows(ops.stop_gradient(inputs))
        power = ops.mean(ops.square(self.mean)) + ops.mean(self.variance) + 1e-30
        aligned = ops.relu(self.likeness / power - _CHANCE) / _ALIGNED
        # LiteRT's converter loses the shape of a product with exactly 0.
        weight = ops.clip(ops.sqrt(aligned), max(self.unaligned, 1e-9), 1)
        return z * ops.maximum(weight, self.white * ops.power(self.roughness, 4))

    def _observe_rows(self, x: Tensor) -> None:
        count = ops.cast(ops.shape(x)[0], x.dtype)
        share = count / ops.max(self.rows)
        rough = ops.minimum(ops.mean(ops.square(x[:, 1:] - x[:, :-1])) / 2, 1)
        self.roughness.assign(self.roughness + share * (rough - self.roughness))
        # The mean product of two different rows. The square of the mean row would count each row
        # with itself too, and so make any few rows look aligned.
        pairs = count * ops.mean(ops.square(ops.mean(x, 0))) - ops.mean(ops.square(x))
        alone = ops.mean(ops.square(self.mean))
        like = ops.where(count > 1, pairs / ops.maximum(count - 1, 1), alone)
        self.likeness.assign(self.likeness + share * (like - self.likeness))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "unaligned": self.unaligned, "white": self.white}


@keras.saving.register_keras_serializable("keras_geo")
class RunningUnstandardize(_Running):
    """Turns standard scores into the units of the targets that it has been trained on.

    Only a loss sees targets. So in training the layer leaves a note of its output, and a loss
    passes them on with `observe_targets`. Any other loss leaves the units as they are.
    """

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        outputs = inputs * _scale(self.mean, self.variance) + self.mean
        if training and self.trainable:
            _LAST_OUTPUT.set((outputs, partial(self._in_units_of, inputs)))
        return outputs

    def _in_units_of(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Returns predictions in the updated units, with the gradient of a standardised loss."""
        mean, variance = self._observe(ops.reshape(targets, (-1, *scores.shape[1:])))
        fixed, scale = ops.stop_gradient(scores), _scale(mean, variance)
        return fixed * scale + mean + (scores - fixed) / scale


def observe_targets(targets: Tensor, predictions: Tensor) -> Tensor:
    """Shows the targets to a `RunningUnstandardize` that gave these predictions in training.

    Returns:
        The predictions, in that layer's updated units if there is one.
    """
    outputs, in_units_of = _LAST_OUTPUT.get()
    _LAST_OUTPUT.set((None, None))
    if outputs is not predictions:
        return predictions
    return in_units_of(ops.cast(targets, predictions.dtype))


def _scale(mean: Tensor, variance: Tensor) -> Tensor:
    return ops.sqrt(variance + ops.square(_ROUNDING * mean) + 1e-30)
