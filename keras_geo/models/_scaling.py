"""The layers that keep a data set's units inside a model."""

import math
from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_geo._packing import pack, unpack

Tensor = Any


class _Affine(keras.layers.Layer):
    """Holds a mean and a scale, which broadcast against one sample.

    They are weights, so that they travel with the trained ones, and are in the config too,
    so that a clone starts with them.
    """

    def __init__(self, mean: ArrayLike, scale: ArrayLike, **kwargs: Any) -> None:
        super().__init__(**{"dtype": keras.config.floatx(), **kwargs})
        self.mean = self._constant("mean", mean)
        self.scale = self._constant("scale", scale)
        self.built = True

    def _constant(self, name: str, values: ArrayLike) -> keras.Variable:
        return self.add_weight(
            name=name,
            shape=np.shape(values),
            initializer=lambda shape, dtype: ops.convert_to_tensor(values, dtype),
            trainable=False,
        )

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "shape": list(self.mean.shape),
            "mean": pack(self.mean.numpy(), "<f8"),
            "scale": pack(self.scale.numpy(), "<f8"),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        shape = config.pop("shape")
        for key in ("mean", "scale"):
            config[key] = unpack(config[key], "<f8", math.prod(shape)).reshape(shape)
        return cls(**config)


@keras.saving.register_keras_serializable("keras_geo")
class Standardize(_Affine):
    """Computes `(x - mean) / scale`, and gives a missing value (NaN) the mean."""

    def call(self, inputs: Tensor) -> Tensor:
        return ops.where(ops.isnan(inputs), 0.0, inputs - self.mean) / self.scale


@keras.saving.register_keras_serializable("keras_geo")
class Unstandardize(_Affine):
    """Computes `x * scale + mean`, which returns predictions to the targets' units."""

    def call(self, inputs: Tensor) -> Tensor:
        return inputs * self.scale + self.mean
