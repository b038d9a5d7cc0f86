"""A network or a fitted estimator, in the one form that explanations read."""

import math
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from keras_geo._data import Rows, read_table
from keras_geo.estimators import GeoClassifier, GeoRegressor, per_target
from keras_geo.geometry import Geometry, Graph, Layout
from keras_geo.layers.description import Described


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
        self.estimator = item if isinstance(item, GeoClassifier | GeoRegressor) else None
        geometry: Geometry | None
        if self.estimator is not None:
            check_is_fitted(item)
            self.model, geometry, self._given = item.model_, item.geometry_, item._names
            self.classes = per_target(item)[0]
        elif isinstance(item, keras.Function) and len(item.inputs) == len(item.outputs) == 1:
            self.model = item
            found = [layer for layer in item.layers if isinstance(layer, Described)]
            geometry, self._given = (found[0].geometry, found[0].names) if found else (None, None)
            *targets, count = item.output_shape[1:]
            is_softmax = getattr(item.layers[-1], "activation", None) is keras.activations.softmax
            self.classes = [np.arange(count)] * math.prod(targets) * is_softmax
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


def default_names(shape: tuple[int, ...]) -> list[str]:
    if len(shape) == 1:
        return [f"x{column}" for column in range(shape[0])]
    return [f"x{list(place)}" for place in np.ndindex(shape)]
