"""The layers without weights that use the order of nodes along lines and circles.

Their tensors are `(batch, nodes, channels)`, with the nodes in row-major order of a `shape`.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any
Shape = tuple[Any, ...]

# The largest shift, as a share of an axis, and the largest stretch or shear.
_SHIFT, _STRETCH = 0.05, 0.1


class _AlongAxes(keras.layers.Layer):
    """Works along some `axes` of the nodes' `shape`."""

    def __init__(self, shape: Sequence[int], axes: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shape, self.axes = tuple(shape), tuple(axes)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "shape": list(self.shape), "axes": list(self.axes)}


@keras.saving.register_keras_serializable("keras_geo")
class Jitter(_AlongAxes):
    """In training, shifts, stretches and shears each row a little, at random.

    A node takes the value of the nearest one, because interpolating would smooth the training
    rows and no others.

    Args:
        shape: The nodes along each factor.
        axes: The factors to move along.
        periodic: Whether each of those wraps around. A line repeats its end values.
        seed: Makes the moves repeatable.
    """

    def __init__(
        self,
        shape: Sequence[int],
        axes: Sequence[int],
        periodic: Sequence[bool],
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(shape, axes, **kwargs)
        self.periodic, self.seed = tuple(periodic), seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return inputs
        batch, (_, nodes, channels), count = ops.shape(inputs)[0], inputs.shape, len(self.axes)
        strides = [math.prod(self.shape[axis + 1 :]) for axis in self.axes]
        sizes, flat = [self.shape[axis] for axis in self.axes], ops.arange(nodes, dtype="int32")
        places = [flat // stride % size for stride, size in zip(strides, sizes, strict=True)]
        offsets = [ops.cast(p, "float32") / n - 0.5 for p, n in zip(places, sizes, strict=True)]
        draws = keras.random.uniform(
            (count, count + 1, batch, 1), -1, 1, "float32", seed=self.seed_generator
        )
        sources = flat + ops.arange(batch, dtype="int32")[:, None] * nodes
        for k, (place, size, stride) in enumerate(zip(places, sizes, strides, strict=True)):
            move = _SHIFT * draws[k, count]
            move += _STRETCH * sum(draws[k, j] * offset for j, offset in enumerate(offsets))
            moved = place + ops.cast(ops.round(move * size), "int32")
            moved = moved % size if self.periodic[k] else ops.clip(moved, 0, size - 1)
            sources += (moved - place) * stride
        return ops.take(ops.reshape(inputs, (-1, channels)), sources, axis=0)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "periodic": list(self.periodic), "seed": self.seed}


@keras.saving.register_keras_serializable("keras_geo")
class Summary(_AlongAxes):
    """Gives a flat row that describes each channel along `axes`, at each place on the others.

    Args:
        shape: The nodes along each factor.
        axes: The factors to summarise.
        parts: With 1, it gives the signed square root of the mean, then the maximum. With more,
            it gives the mean of each of up to that many stretches of each axis.
    """

    def __init__(
        self, shape: Sequence[int], axes: Sequence[int], parts: int = 1, **kwargs: Any
    ) -> None:
        super().__init__(shape, axes, **kwargs)
        self.parts = parts

    def call(self, inputs: Tensor) -> Tensor:
        x, size = inputs, self.compute_output_shape(inputs.shape)[1]
        if self.parts > 1:
            for axis in self.axes:
                rest = math.prod(self.shape[axis + 1 :]) * inputs.shape[2]
                x = ops.reshape(x, (-1, self.shape[axis], rest))
                width = math.ceil(self.shape[axis] / self.parts)
                x = ops.average_pool(x, width, width, "same", "channels_last")
            return ops.reshape(x, (-1, size))
        axes = [1]
        if len(self.axes) < len(self.shape):
            x, axes = ops.reshape(x, (-1, *self.shape, x.shape[2])), [k + 1 for k in self.axes]
        means, peaks = ops.mean(x, axes), ops.max(x, axes, initial=-np.inf)
        roots = means * ops.rsqrt(ops.abs(means) + 1e-3)
        return ops.reshape(ops.concatenate([roots, peaks], -1), (-1, size))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        sizes = [
            math.ceil(size / math.ceil(size / self.parts)) if axis in self.axes else size
            for axis, size in enumerate(self.shape)
        ]
        return (input_shape[0], math.prod(sizes) * input_shape[2] * (2 if self.parts == 1 else 1))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "parts": self.parts}
