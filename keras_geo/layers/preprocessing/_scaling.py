"""The layers that keep a data set's units and ranges inside a model."""

from typing import Any, ClassVar, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_geo._backend import full_precision
from keras_geo._formats import array_from_config, array_to_config

Tensor = Any


class Measured(keras.layers.Layer):
    """Holds arrays that were measured on data.

    They are weights, so that they travel with the trained ones, and are in the config too,
    so that a clone starts with them.
    """

    _names: ClassVar[tuple[str, ...]]

    def __init__(self, *arrays: ArrayLike, **kwargs: Any) -> None:
        super().__init__(**{"dtype": full_precision(), **kwargs})
        for name, values in zip(self._names, arrays, strict=False):
            setattr(self, name, self._constant(name, values))
        self.built = True

    def _constant(self, name: str, values: ArrayLike) -> keras.Variable:
        return self.add_weight(
            name=name,
            shape=np.shape(values),
            initializer=lambda shape, dtype: ops.convert_to_tensor(values, dtype),
            trainable=False,
        )

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        arrays = {weight.name: array_to_config(np.array(weight)) for weight in self.weights}
        return {**super().get_config(), **arrays}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        options = {key: value for key, value in config.items() if key not in cls._names}
        return cls(
            *(array_from_config(config[name]) for name in cls._names if name in config), **options
        )


@keras.saving.register_keras_serializable("keras_geo")
class Standardize(Measured):
    """Computes `(x - mean) / scale`. A NaN gives 0: networks in format 1 have no `Impute`."""

    _names = ("mean", "scale")

    def call(self, inputs: Tensor) -> Tensor:
        return ops.where(ops.isnan(inputs), 0.0, inputs - self.mean) / self.scale


@keras.saving.register_keras_serializable("keras_geo")
class Unstandardize(Measured):
    """Computes `x * scale + mean`, which returns predictions to the targets' units."""

    _names = ("mean", "scale")

    def call(self, inputs: Tensor) -> Tensor:
        return inputs * self.scale + self.mean


@keras.saving.register_keras_serializable("keras_geo")
class Clip(Measured):
    """Holds each value between `low` and `high`."""

    _names = ("low", "high")

    def call(self, inputs: Tensor) -> Tensor:
        return ops.minimum(ops.maximum(inputs, self.low), self.high)


@keras.saving.register_keras_serializable("keras_geo")
class Log(Measured):
    """Computes `log(1 + x / unit)`, mirrored for negative values."""

    _names = ("unit",)

    def call(self, inputs: Tensor) -> Tensor:
        sign = ops.where(inputs < 0, -1.0, 1.0)
        return sign * ops.log1p(sign * inputs / self.unit)
