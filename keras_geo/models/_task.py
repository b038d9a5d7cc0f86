"""What a model predicts: its last layers, its loss and its metrics."""

import math
from typing import Any

import keras
from numpy.typing import NDArray

from keras_geo._checks import check_count
from keras_geo.models._losses import LabelsCrossentropy, RootSquaredError, SquaredError
from keras_geo.models._scaling import Unstandardize
from keras_geo.models._statistics import Statistics, check_labels, target_statistics

Tensor = Any


class Task:
    """Classification or regression, once per sample or once per feature.

    Args:
        num_classes: The number of labels, or None for regression.
        num_outputs: The number of targets, or None for one.
        places: The shape of the features if each has its own targets, and otherwise `()`.
    """

    def __init__(self, num_classes: Any, num_outputs: Any, places: tuple[int, ...]) -> None:
        self._classes = None
        sizes = [] if num_outputs is None else [check_count("num_outputs", num_outputs)]
        if num_classes is not None:
            self._classes = check_count("num_classes", num_classes, minimum=2)
            sizes = [size for size in sizes if size > 1] + [self._classes]
        self.units = math.prod(sizes)
        self._shape = (*places, *sizes) or (1,)
        self._statistics: Statistics | None = None

    def adapt(self, y: NDArray, pooled: tuple[int, ...]) -> None:
        if self._classes:
            check_labels(y, self._classes)
        else:
            self._statistics = target_statistics(y, self._shape, pooled)

    def finish(self, paths: list[Tensor]) -> Tensor:
        """Adds up the paths, each of `units` values per place, and returns the model's output."""
        dtype = output_dtype()
        x = paths[0] if len(paths) == 1 else keras.layers.Add(name="sum", dtype=dtype)(paths)
        if x.shape[1:] != self._shape:
            x = keras.layers.Reshape(self._shape, name="targets", dtype=dtype)(x)
        if self._classes:
            return keras.layers.Activation("softmax", name="probabilities", dtype=dtype)(x)
        if self._statistics is not None:
            return Unstandardize(*self._statistics, name="predictions")(x)
        return x

    def compile_options(self) -> dict[str, Any]:
        if self._classes:
            accuracy = keras.metrics.SparseCategoricalAccuracy(name="accuracy")
            several = len(self._shape) > 1
            loss = LabelsCrossentropy() if several else "sparse_categorical_crossentropy"
            return {"loss": loss, "metrics": [accuracy]}
        if self._statistics is None:
            return {"loss": SquaredError()}
        return {
            "loss": SquaredError(self._statistics.scale),
            "metrics": [RootSquaredError(name="rmse")],
        }


def output_dtype() -> str:
    """The precision of a model's last layers: never half, in which a loss is unreliable."""
    return "float64" if keras.config.dtype_policy().compute_dtype == "float64" else "float32"
