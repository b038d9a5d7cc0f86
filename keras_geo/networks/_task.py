"""What a model predicts: its last layers, its loss and its metrics."""

import math
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_geo._backend import full_precision
from keras_geo._checks import check_count
from keras_geo._data import Statistics, measure, read_quantities
from keras_geo.layers.preprocessing import RunningUnstandardize, Unstandardize
from keras_geo.networks._losses import (
    LabelsAccuracy,
    LabelsCrossentropy,
    RootSquaredError,
    SquaredError,
)

Tensor = Any

_SMOOTHING = 0.1
# The size of a batch in Keras's `fit`, unless it is told another.
_FULL_BATCH = 32


class Task:
    """Classification or regression, once per sample or once per feature.

    Args:
        num_classes: The number of labels, or None for regression.
        num_outputs: The number or the shape of the targets, or None for one.
        places: The shape of the features if each has its own targets, and otherwise `()`.
        statistics: Those of quantities, if they have been measured.
    """

    def __init__(
        self,
        num_classes: Any,
        num_outputs: Any,
        places: tuple[int, ...],
        statistics: Statistics | None = None,
    ) -> None:
        self.classes = None
        counts = num_outputs if isinstance(num_outputs, tuple | list) else [num_outputs]
        sizes = [] if num_outputs is None else [check_count("num_outputs", n) for n in counts]
        if num_classes is not None:
            self.classes = check_count("num_classes", num_classes, minimum=2)
            sizes = [size for size in sizes if size > 1] + [self.classes]
        self.units = math.prod(sizes)
        self._shape = (*places, *sizes) or (1,)
        self.statistics = statistics

    def adapt(self, y: NDArray, pooled: tuple[int, ...]) -> NDArray:
        """Checks flat targets, and returns them as numbers. Quantities are measured too."""
        expected = self._shape[:-1] if self.classes else self._shape
        if y.shape[1] != math.prod(expected):
            raise ValueError(
                f"The model predicts {math.prod(expected)} per row, but y has {y.shape[1]} values "
                "per row. Set `num_outputs` to the number of targets, or `num_classes` for labels. "
                "For one-hot labels, pass `y.argmax(axis=-1)`."
            )
        if not self.classes:
            y = read_quantities(y)
            self.statistics = measure(y).pooled(self._shape, pooled)
        elif (wrong := y[~np.isin(y, np.arange(self.classes))]).size:
            raise ValueError(
                f"With `num_classes={self.classes}` the labels are 0 to {self.classes - 1}, but "
                f"y holds {wrong[:1].tolist()[0]!r}. Number them with "
                "`np.unique(y, return_inverse=True)[1]`."
            )
        return y

    def finish(self, paths: list[Tensor], pooled: tuple[int, ...] | None = None) -> Tensor:
        """Adds up the paths, each of `units` values per place, and returns the model's output.

        With `pooled` axes, even none, quantities that were not measured are so in training.
        """
        dtype = full_precision()
        x = paths[0] if len(paths) == 1 else keras.layers.Add(name="sum", dtype=dtype)(paths)
        if x.shape[1:] != self._shape:
            x = keras.layers.Reshape(self._shape, name="targets", dtype=dtype)(x)
        if self.classes:
            return keras.layers.Activation("softmax", name="probabilities", dtype=dtype)(x)
        if self.statistics is not None:
            return Unstandardize(self.statistics.mean, self.statistics.scale, name="predictions")(x)
        return x if pooled is None else RunningUnstandardize(pooled, name="predictions")(x)

    def compile_options(self, *, plain: bool) -> dict[str, Any]:
        smoothing, full_batch = (0.0, 1) if plain else (_SMOOTHING, _FULL_BATCH)
        if self.classes:
            loss = LabelsCrossentropy(smoothing, full_batch)
            return {"loss": loss, "metrics": [LabelsAccuracy(name="accuracy")]}
        if self.statistics is None:
            return {"loss": SquaredError(1.0, full_batch)}
        loss = SquaredError(self.statistics.scale, full_batch)
        return {"loss": loss, "metrics": [RootSquaredError(name="rmse")]}
