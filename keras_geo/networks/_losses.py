"""Keras's losses, without the broadcasting that turns a wrong shape into a wrong model."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_geo._backend import is_concrete
from keras_geo.layers.preprocessing import observe_targets

Tensor = Any


@keras.saving.register_keras_serializable("keras_geo")
class SquaredError(keras.losses.Loss):
    """The mean of `((y_true - y_pred) / scale) ** 2`, in which every target counts alike.

    A `sample_weight` has one value per row, per row and feature, or per target.

    Args:
        scale: The deviation of each target.
        full_batch: A batch with fewer rows has a gradient that is smaller in proportion.
    """

    def __init__(
        self,
        scale: ArrayLike = 1.0,
        full_batch: int = 1,
        name: str = "squared_error",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.scale, self.full_batch = np.asarray(scale, float), full_batch

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        given, predicted = tuple(np.shape(y_true)[1:]), tuple(y_pred.shape[1:])
        if None not in given and not _alike(given, predicted):
            raise ValueError(
                f"The model predicts shape {predicted} per row, but y has shape {given} per row. "
                "Set `num_outputs` to the number of targets, or `num_classes` for labels."
            )
        y_pred = observe_targets(y_true, y_pred)
        return super().__call__(y_true, y_pred, _align(sample_weight, len(y_pred.shape)))

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        errors = ops.reshape(y_true, ops.shape(y_pred)) - y_pred
        return _damped(ops.square(errors / ops.cast(self.scale, y_pred.dtype)), self.full_batch)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale.tolist(), "full_batch": self.full_batch}


@keras.saving.register_keras_serializable("keras_geo")
class RootSquaredError(keras.metrics.RootMeanSquaredError):
    """Keras's metric, for targets in any shape that `SquaredError` takes."""

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Any:
        return super().update_state(ops.reshape(y_true, ops.shape(y_pred)), y_pred, sample_weight)


@keras.saving.register_keras_serializable("keras_geo")
class LabelsCrossentropy(keras.losses.SparseCategoricalCrossentropy):
    """For one or several labels per row. A `sample_weight` has one value per row, or per label.

    A label that is no class makes the loss NaN, and has no gradient.

    Args:
        smoothing: The share of each label that is spread evenly over the classes.
        full_batch: As for `SquaredError`.
    """

    def __init__(self, smoothing: float = 0.0, full_batch: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.smoothing, self.full_batch = smoothing, full_batch

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        return super().__call__(y_true, y_pred, _align(sample_weight, len(y_pred.shape) - 1))

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        labels, valid = _read_labels(y_true, y_pred)
        losses = super().call(labels, y_pred)
        if self.smoothing:
            even = ops.categorical_crossentropy(ops.ones_like(y_pred) / y_pred.shape[-1], y_pred)
            losses += self.smoothing * (even - losses)
        return ops.where(valid, _damped(losses, self.full_batch), np.nan)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "smoothing": self.smoothing, "full_batch": self.full_batch}


@keras.saving.register_keras_serializable("keras_geo")
class LabelsAccuracy(keras.metrics.SparseCategoricalAccuracy):
    """Keras's metric, which also refuses labels that are no class.

    A compiled step cannot raise an error. Keras reads this outside one, after each epoch.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.wrong = self.add_variable((), "zeros", name="wrong_labels", dtype="float32")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Any:
        labels, valid = _read_labels(y_true, y_pred)
        self.wrong.assign_add(ops.sum(1 - ops.cast(valid, "float32")))
        return super().update_state(labels, y_pred, sample_weight)

    def reset_state(self) -> None:
        super().reset_state()
        self.wrong.assign(0)

    def result(self) -> Tensor:
        wrong = ops.add(self.wrong, 0)
        if is_concrete(wrong) and wrong:
            self.reset_state()
            raise ValueError(
                f"{int(wrong):,} labels in y are not whole numbers from 0 to `num_classes` - 1. "
                "Number them with `np.unique(y, return_inverse=True)[1]`."
            )
        return super().result()


def _damped(losses: Tensor, full_batch: int) -> Tensor:
    """Keeps the losses' values. An epoch's last few rows would otherwise give its loudest step."""
    if full_batch == 1:
        return losses
    share = ops.minimum(ops.cast(ops.shape(losses)[0], losses.dtype) / full_batch, 1)
    return ops.stop_gradient((1 - share) * losses) + share * losses


def _read_labels(y_true: Tensor, y_pred: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the labels, with 0 for any that is no class, and which of them are classes."""
    given, (*predicted, classes) = tuple(y_true.shape[1:]), y_pred.shape[1:]
    if None not in given and not _alike(given, tuple(predicted)):
        raise ValueError(
            f"The model predicts labels of shape {tuple(predicted)} per row, but y has shape "
            f"{given} per row. For one-hot labels, pass `y.argmax(axis=-1)`."
        )
    labels = ops.reshape(ops.cast(y_true, "float32"), (-1, *predicted))
    valid = (labels >= 0) & (labels < classes) & ops.equal(labels, ops.round(labels))
    return ops.where(valid, labels, 0.0), valid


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
