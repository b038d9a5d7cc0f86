"""A network or a fitted estimator, in the one form that scores and explanations read."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from keras_geo._data import Rows, read_table, read_targets
from keras_geo.estimators import GeoClassifier, GeoRegressor, per_target
from keras_geo.geometry import Geometry, Graph, Layout
from keras_geo.layers.description import Described
from keras_geo.preprocessing import Evaluator


class Predicted(NamedTuple):
    """One target's predictions: quantities, or else numbers that index `classes`."""

    values: NDArray
    classes: NDArray | None = None
    probabilities: NDArray[np.float64] | None = None


class Subject:
    """A model, with what is known of its input and its outputs.

    Attributes:
        model: The Keras model.
        estimator: The estimator that holds it, or None.
        geometry: That of its features. Where the model does not say, they have no neighbours.
        layout: How its columns sit on that geometry.
        names: One for each flat column.
        classes: Those of each target, or none for quantities.
    """

    def __init__(self, item: Any, caller: str) -> None:
        self._caller = caller
        self.estimator = item if isinstance(item, GeoClassifier | GeoRegressor) else None
        geometry: Geometry | None
        if self.estimator is not None:
            check_is_fitted(item)
            self.model, geometry, self._given = item.model_, item.geometry_, item._names
            self.classes, self._decision_weights = per_target(item)
        elif isinstance(item, keras.Function) and len(item.inputs) == len(item.outputs) == 1:
            self.model = item
            found = [layer for layer in item.layers if isinstance(layer, Described)]
            geometry, self._given = (found[0].geometry, found[0].names) if found else (None, None)
            *targets, count = item.output_shape[1:]
            is_softmax = getattr(item.layers[-1], "activation", None) is keras.activations.softmax
            self.classes = [np.arange(count)] * math.prod(targets) * is_softmax
            self._decision_weights = [np.ones(count)] * len(self.classes)
        else:
            raise TypeError(
                f"`{caller}` takes a model from `build_model`, or a fitted GeoClassifier or "
                f"GeoRegressor, but this is a {type(item).__name__}. For a pipeline, pass its "
                "last step and that step's input."
            )
        shape = self.model.input_shape[1:]
        self.geometry = geometry or Graph(sparse.csr_array((math.prod(shape),) * 2))
        self.layout = Layout(self.geometry, shape if geometry else (math.prod(shape),), self._given)
        names = self._given or (self.geometry.feature_names if len(shape) == 1 else None)
        self.names: NDArray = np.array(names or default_names(shape), object)

    def read(self, X: Any) -> Rows:
        """Returns the flat rows of `X`, with the model's columns."""
        if self.estimator is not None:
            return self.estimator._read_like_fit(X)
        table = read_table(X, fitted_names=self._given or self.geometry.feature_names or ())
        if table.shape not in (shape := self.model.input_shape[1:], (math.prod(shape),)):
            raise ValueError(
                f"The model takes samples of shape {shape}, but X has samples of shape "
                f"{table.shape}. Pass rows like those that it was trained on."
            )
        return table.rows

    def read_targets(self, y: Any, count: int) -> NDArray:
        """Returns `(rows, targets)`, with as many targets as the model predicts."""
        values = read_targets(y, count, self._caller)
        wanted = len(self.classes) or math.prod(self.model.output_shape[1:])
        if values.shape[1] != wanted:
            raise ValueError(
                f"The model predicts {wanted} per row, but y has {values.shape[1]} values per row. "
                "Pass a column for each target. For one-hot labels, pass `y.argmax(axis=-1)`."
            )
        return values

    def predict(self, rows: Rows) -> list[Predicted]:
        """Returns each target's predictions for flat rows."""
        return self.decode(Evaluator(self.model.input, [self.model.output])(rows)[0])

    def decode(self, outputs: NDArray) -> list[Predicted]:
        """Returns each target's predictions from the model's outputs."""
        flat = outputs.reshape(len(outputs), -1)
        if not (is_finite := np.isfinite(flat).all(axis=1)).all():
            raise ValueError(
                f"The model's output for row {is_finite.argmin()} is not a number. Fill in that "
                "row's missing values; or if all outputs are NaN, train the model anew."
            )
        if not self.classes:
            return [Predicted(column) for column in flat.T.astype(float)]
        parts, found = np.split(flat.astype(float), len(self.classes), axis=1), []
        for classes, weights, part in zip(self.classes, self._decision_weights, parts, strict=True):
            part = part[:, : len(classes)] / part[:, : len(classes)].sum(axis=1, keepdims=True)
            found.append(Predicted(np.argmax(part * weights, axis=1), classes, part))
        return found


def default_names(shape: tuple[int, ...]) -> list[str]:
    if len(shape) == 1:
        return [f"x{column}" for column in range(shape[0])]
    return [f"x{list(place)}" for place in np.ndindex(shape)]
