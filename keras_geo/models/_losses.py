"""Keras's losses, without the broadcasting that turns a wrong shape into a wrong model."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

Tensor = Any


@keras.saving.register_keras_serializable("keras_geo")
class SquaredError(keras.losses.Loss):
    """The mean of `((y_true - y_pred) / scale) ** 2`, in which every target counts alike.

    A `sample_weight` has one value per row, per row and feature, or per target.
    """

    def __init__(self, scale: ArrayLike = 1.0, name: str = "squared_error", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.scale = np.asarray(scale, float)

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        return super().__call__(y_true, y_pred, _align(sample_weight, len(y_pred.shape)))

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        given, predicted = tuple(y_true.shape[1:]), tuple(y_pred.shape[1:])
        if None not in given and not _alike(given, predicted):
            raise ValueError(
                f"The model predicts shape {predicted} per row, but y has shape {given} per row. "
                "Set `num_outputs` to the number of targets, or `num_classes` for labels."
            )
        errors = ops.reshape(y_true, ops.shape(y_pred)) - y_pred
        return ops.square(errors / ops.cast(self.scale, y_pred.dtype))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale.tolist()}


@keras.saving.register_keras_serializable("keras_geo")
class RootSquaredError(keras.metrics.RootMeanSquaredError):
    """Keras's metric, for targets in any shape that `SquaredError` takes."""

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Any:
        return super().update_state(ops.reshape(y_true, ops.shape(y_pred)), y_pred, sample_weight)


@keras.saving.register_keras_serializable("keras_geo")
class LabelsCrossentropy(keras.losses.SparseCategoricalCrossentropy):
    """For several labels per row. A `sample_weight` has one value per row, or per label."""

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        return super().__call__(y_true, y_pred, _align(sample_weight, len(y_pred.shape) - 1))


def _alike(given: tuple[int, ...], predicted: tuple[int, ...]) -> bool:
    """Whether two shapes are equal but for axes of size 1, or the first is the second flattened."""
    sizes = [size for size in given if size != 1]
    return sizes in ([size for size in predicted if size != 1], [math.prod(predicted)])


def _align(weights: Tensor, rank: int) -> Tensor:
    """Lines weights up with the leading axes of the losses. Broadcasting would use the last."""
    if weights is None:
        return None
    weights = ops.convert_to_tensor(weights)
    return weights[(..., *[None] * (rank - len(weights.shape)))]
