"""Derived features: the responses of an image to a bank of fixed filters."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import activations, ops

from keras_geo._checks import check_count, check_finite, check_flags
from keras_geo._formats import array_from_config, array_to_config
from keras_geo.geometry import Geometry, as_geometry, filter_bank
from keras_geo.layers._wired import Shape, Tensor
from keras_geo.layers.kernels import conv


@keras.saving.register_keras_serializable("keras_geo")
class FixedFilters(keras.layers.Layer):
    """Applies one filter per node of a circle or a Klein bottle at every pixel. Nothing is learned.

    Node `k` of `Circle(n)` is the edge filter `x cos(a) + y sin(a)`, with `a = 2 pi k / n`, x
    along a row and y down the rows. `KleinBottle` adds ridges. A kernel entry is the filter's
    integral over that cell of the square `[-1, 1]^2`. Past its border the image repeats its
    outermost pixels, so that the border is no edge.

    Args:
        filters: A `Circle` or its description, a `KleinBottle`, or your own kernels as a
            `(size, size, nodes)` array.
        size: The side of a geometry's filters in pixels, an odd number.
        periodic: Whether the image wraps around instead: one bool, or one per axis.
        activation: Applied last. By default the layer is linear.

    Shapes:
        `(batch, height, width)` maps to `(batch, height, width, nodes)`, and
        `(batch, height, width, channels)` to `(batch, height, width, nodes, channels)`.

    Example:
        A ramp along the rows excites the filter at angle 0, and not the one across it.

        >>> ramp = np.tile(np.arange(3.0), (1, 3, 1))
        >>> (np.asarray(FixedFilters("circle(4)")(ramp))[0, 1, 1] * 9).round().astype(int)
        array([ 16,   0, -16,   0])
    """

    def __init__(
        self,
        filters: Any,
        *,
        size: int = 3,
        periodic: bool | Sequence[bool] = False,
        activation: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(filters, Geometry | str):
            filters = filter_bank(as_geometry(filters), check_count("size", size))
        self.bank = np.array(filters, np.float32)
        shape = self.bank.shape
        if len(shape) != 3 or shape[0] != shape[1] or shape[0] % 2 == 0:
            raise ValueError(
                f"The filters have shape {shape}. They must be (size, size, nodes) with an odd "
                "size, such as 3 or 5, so that each has a centre."
            )
        check_finite("filters", self.bank, ndim=3)
        self.periodic = check_flags("periodic", periodic, 2)
        self.activation = activations.get(activation)

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) not in (3, 4) or None in input_shape[1:]:
            raise ValueError(
                "FixedFilters takes images, as (batch, height, width) or (batch, height, width, "
                f"channels), but the input has shape {tuple(input_shape)}. Reshape it first."
            )
        self.input_spec = keras.InputSpec(ndim=len(input_shape))

    def call(self, inputs: Tensor) -> Tensor:
        x = ops.cast(inputs, self.compute_dtype)
        x = x if len(x.shape) == 4 else ops.expand_dims(x, 3)
        size, channels = len(self.bank), x.shape[3]
        for axis, wraps in enumerate(self.periodic, start=1):
            places = np.pad(np.arange(x.shape[axis]), size // 2, "wrap" if wraps else "edge")
            x = ops.take(x, places.astype(np.int32), axis=axis)
        kernel = np.einsum("yxn,cd->yxcnd", self.bank, np.eye(channels, dtype=np.float32))
        kernel = ops.convert_to_tensor(kernel.reshape(size, size, channels, -1), x.dtype)
        y = conv(x, kernel)
        return self.activation(ops.reshape(y, (-1, *self.compute_output_shape(inputs.shape)[1:])))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:3], self.bank.shape[2], *input_shape[3:])

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filters": array_to_config(self.bank),
            "periodic": list(self.periodic),
            "activation": activations.serialize(self.activation),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "filters": array_from_config(config["filters"])})
