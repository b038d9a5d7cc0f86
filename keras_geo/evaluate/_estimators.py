"""`GeoClassifier` and `GeoRegressor`."""

import math
from functools import reduce
from typing import Any, Self

import keras
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from keras_geo._checks import check_choice, check_positive
from keras_geo.ensemble import (
    DERIVATIVES,
    Labels,
    Layout,
    Options,
    Quantities,
    Targets,
    fit_ensemble,
    read_steps,
    run_layers,
)
from keras_geo.evaluate._choice import choose_geometry, reads_target
from keras_geo.evaluate._inputs import (
    Inputs,
    distinct_rows,
    read_inputs,
    read_targets,
    read_weights,
    select_columns,
)
from keras_geo.evaluate._settings import limit_threads, single_precision
from keras_geo.evaluate._splits import inner_splits, read_groups

_CHUNK_ROWS = 8_000
_CHUNK_VALUES = 100_000_000


class _Estimator(TransformerMixin, BaseEstimator):
    """What classification and regression have in common."""

    def __init__(
        self,
        geometry: Any = "auto",
        *,
        preprocessing: Any = "auto",
        paths: str = "all",
        width: float = 1.0,
        time_ordered: bool = False,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.geometry = geometry
        self.preprocessing = preprocessing
        self.paths = paths
        self.width = width
        self.time_ordered = time_ordered
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learns the geometry if asked, tries the paths on inner splits, and blends the best.

        Args:
            X: An array, sparse matrix or data frame with one sample per row, flat or in the
                geometry's shape, and with any channels last. NaN marks a missing value.
            y: One target per row, or a column for each of several.
            sample_weight: How much each row counts.
            groups: Rows with the same value here, such as one person's, stay on one side of
                every inner split.
        """
        check_choice("paths", self.paths, ("all", "geometric", "plain"))
        steps, width = read_steps(self.preprocessing), check_positive("width", self.width)
        if self.paths == "plain" and not set(steps or ()).isdisjoint(DERIVATIVES):
            raise ValueError(
                'A derivative follows the geometry, so it leaves no "plain" path. Pass '
                '`paths="all"`, or leave that step out.'
            )
        inputs = read_inputs(X)
        y = read_targets(y, inputs.rows.shape[0], type(self).__name__)
        weights = self._weights(sample_weight, y)
        groups = read_groups(groups, len(y))
        values, fitted = self._encode(y)
        rows, weights = self._rows(inputs, values, weights, groups)
        # `random_state=None` must not draw from NumPy's global state.
        state = self.random_state
        random = np.random.default_rng(
            None if state is None else check_random_state(state).randint(2**31)
        )

        strata = values[rows, 0]
        chunks = self._chunks(inputs, strata)
        first = rows[chunks[0]]
        own = None if groups is None else groups[first]
        splits = inner_splits(values[first, 0], own, random, time_ordered=self.time_ordered)
        seen = first
        if reads_target(self.geometry) and splits:
            # Rows that shaped the geometry could not judge the paths on it.
            splits = splits[: math.ceil(len(splits) / 2)]
            seen = first[reduce(np.intersect1d, (train for train, _ in splits))]
        bar = tqdm(desc="fitting", unit=" paths", disable=not self.verbose, leave=False)
        with bar, limit_threads(len(first)), single_precision():
            geometry = choose_geometry(self.geometry, inputs, seen, values[seen, 0])
            layout = Layout(geometry, inputs.shape, inputs.names)

            def progress(name: str) -> None:
                bar.set_postfix_str(name, refresh=False)
                bar.update()

            ensemble = fit_ensemble(
                inputs.rows,
                self._targets(values, rows),
                weights,
                [rows[chunk] for chunk in chunks],
                splits,
                layout,
                Options(steps, self.paths, width, progress),
                random,
            )
        self.__dict__.pop("feature_names_in_", None)
        if inputs.names is not None:
            self.feature_names_in_ = np.array(inputs.names, object)
        self.__dict__.update(fitted)
        self.n_features_in_, self.n_outputs_ = inputs.rows.shape[1], y.shape[1]
        self.geometry_ = geometry
        self.model_, self.node_model_, self.paths_ = ensemble
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Returns derived features: the activations at the nodes of the best geometric path."""
        return self._run("node_model_", X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Returns the names of the columns that `transform` gives."""
        check_is_fitted(self)
        _, count, channels = self.node_model_.output_shape
        kind = self.node_model_.name
        nodes = [kind] if count == 1 else [f"{kind}_node{node}" for node in range(count)]
        if kind == "level0":
            nodes = getattr(self.geometry_, "node_names", None) or nodes
        if channels > 1:
            nodes = [f"{node}_{channel}" for node in nodes for channel in range(channels)]
        return np.array(nodes, object)

    def _run(self, attribute: str, X: Any) -> NDArray[np.float32]:
        rows = self._read_like_fit(X)
        model: keras.Model = getattr(self, attribute)
        return run_layers(model.input, [model.output], rows, even=True)[0]

    def _read_like_fit(self, X: Any) -> Any:
        """Returns the flat rows of X, with the columns that `fit` saw."""
        check_is_fitted(self)
        inputs = read_inputs(select_columns(X, self._names))
        shape = self.model_.input_shape[1:]
        if inputs.rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {inputs.rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the columns that `fit` saw."
            )
        if len(inputs.shape) > 1 and inputs.shape not in (shape, self.geometry_.input_shape):
            raise ValueError(
                f"X has samples of shape {inputs.shape}, but `fit` saw {shape}. "
                "Pass the axes in the same order."
            )
        return inputs.rows

    @property
    def _names(self) -> tuple[str, ...] | None:
        return tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _weights(self, sample_weight: Any, y: NDArray) -> NDArray[np.float64]:
        return read_weights(sample_weight, len(y))

    def _rows(
        self, inputs: Inputs, values: NDArray, weights: NDArray, groups: Any
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Returns the rows to learn from, and the weights. Copies of a row become one heavier row.

        Left apart, they could fall on both sides of a split, and flatter paths that memorise.
        """
        rows = np.arange(len(values))
        if not self.time_ordered:
            keys = values if groups is None else np.column_stack([values, groups])
            rows, sets = distinct_rows(inputs.rows, keys)
            totals, weights = np.bincount(sets, weights), np.zeros_like(weights)
            weights[rows] = totals
        return rows[weights[rows] > 0], weights

    def _chunks(self, inputs: Inputs, strata: NDArray) -> list[NDArray[np.intp]]:
        """Deals places out into sets that are small enough to solve, each like the whole."""
        stored = inputs.rows.nnz if sparse.issparse(inputs.rows) else inputs.rows.size
        size = np.clip(_CHUNK_VALUES * inputs.rows.shape[0] / max(stored, 1), 500, _CHUNK_ROWS)
        count = math.ceil(len(strata) / size)
        order = np.argsort(strata, kind="stable")
        return [np.sort(order[start::count]) for start in range(count)]

    def _encode(self, y: NDArray) -> tuple[NDArray, dict[str, Any]]:
        """Returns the targets as numbers, and the fitted attributes that describe them."""
        raise NotImplementedError

    def _targets(self, values: NDArray, rows: NDArray[np.intp]) -> Targets:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The same tags, for the scikit-learn that giotto-tda needs."""
        return {"allow_nan": True, "multioutput": True, "preserves_dtype": [np.float32]}


class GeoClassifier(ClassifierMixin, _Estimator):
    """Predicts classes with a Keras model on a geometry, and chooses its form by itself.

    It tries paths from the input: wide layers with fixed weights, with and without the
    geometry, each ending in a ridge head that is solved exactly. Those that predict held-out
    training rows best are blended into one model, which takes raw rows.

    Args:
        geometry: A geometry, a description such as "line(700)", or a way to learn one from the
            training rows: "mapper", "neighbors", a `Mapper`, or "auto". That is a grid if the
            samples have several axes, and otherwise what `discover` finds. For under 32
            columns, or without giotto-tda, "neighbors" stands in for Mapper.
        preprocessing: "auto" tries those steps that suit the values. Or None, a step, or a
            list of steps: "clip", "log", "log_cpm", "unit_length", "snv", "derivative" and
            "second_derivative". Missing values are always filled in, and columns scaled.
        paths: "all", or only the "geometric" ones, or only the "plain" ones.
        width: Multiplies the number of channels and units. Time and size grow with it.
        class_weight: "balanced", or a dict from class to weight. Probabilities then describe
            a population with those weights.
        time_ordered: Whether the rows are in time order. Inner splits then train on the past.
        random_state: Makes the result repeat exactly.
        verbose: Whether to show progress, on stderr.

    Attributes:
        classes_: The classes, or a list of them for each of several targets.
        geometry_: The geometry that was given or learned.
        model_: The Keras model, from raw samples to probabilities.
        node_model_: The Keras model behind `transform`.
        paths_: A data frame of the paths that were tried, with each one's `share` of the model
            and its held-out `loss`, where 1 is that of guessing.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(60, 20))
        >>> y = np.where(X[:, 3] > 0, "high", "low")
        >>> classifier = GeoClassifier("line(20)", random_state=0).fit(X, y)
        >>> classifier.predict(np.eye(20)[[3]] * 2).tolist()
        ['high']
    """

    def __init__(
        self,
        geometry: Any = "auto",
        *,
        preprocessing: Any = "auto",
        paths: str = "all",
        width: float = 1.0,
        class_weight: Any = None,
        time_ordered: bool = False,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            geometry,
            preprocessing=preprocessing,
            paths=paths,
            width=width,
            time_ordered=time_ordered,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight

    def predict_proba(self, X: Any) -> Any:
        """Returns calibrated `(rows, classes)` probabilities, or a list for several targets."""
        flat = self._run("model_", X).astype(np.float64)
        by_target = flat.reshape(len(flat), self.n_outputs_, -1).swapaxes(0, 1)
        classes = self.classes_ if self.n_outputs_ > 1 else [self.classes_]
        parts = [p[:, : len(own)] for p, own in zip(by_target, classes, strict=True)]
        parts = [p / p.sum(axis=1, keepdims=True) for p in parts]
        return parts if self.n_outputs_ > 1 else parts[0]

    def predict(self, X: Any) -> NDArray:
        """Returns the most probable class of each row."""
        chances = self.predict_proba(X)
        if self.n_outputs_ == 1:
            return self.classes_[chances.argmax(axis=1)]
        pairs = zip(self.classes_, chances, strict=True)
        return np.column_stack([classes[p.argmax(axis=1)] for classes, p in pairs])

    def _weights(self, sample_weight: Any, y: NDArray) -> NDArray[np.float64]:
        weights = super()._weights(sample_weight, y)
        if self.class_weight is None:
            return weights
        return weights * compute_sample_weight(self.class_weight, y)

    def _encode(self, y: NDArray) -> tuple[NDArray, dict[str, Any]]:
        classes, codes = [], []
        for column in y.T:
            if column.dtype.kind == "f" and not np.all(np.isfinite(column) & (column % 1 == 0)):
                raise ValueError(
                    "Unknown label type: y holds continuous values, such as "
                    f"{column[np.argmax(column % 1 != 0)]}. Use `GeoRegressor` for quantities."
                )
            check_classification_targets(column[:1])
            found, numbers = np.unique(column, return_inverse=True)
            if len(found) < 2:
                raise ValueError(
                    f"y has only one class, {found.tolist()[0]!r}. Pass rows of at least two."
                )
            classes.append(found)
            codes.append(numbers)
        return np.column_stack(codes), {"classes_": classes if len(classes) > 1 else classes[0]}

    def _targets(self, values: NDArray, rows: NDArray[np.intp]) -> Targets:
        return Labels(values)


class GeoRegressor(RegressorMixin, _Estimator):
    """Predicts quantities with a Keras model on a geometry, and chooses its form by itself.

    Its method, arguments and attributes are those of `GeoClassifier`, less the classes.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(60, 20))
        >>> regressor = GeoRegressor("line(20)", random_state=0).fit(X, 5 + 2 * X[:, 3])
        >>> regressor.predict(np.eye(20)[[3]]).round(1).tolist()
        [7.0]
    """

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Returns one value per row, or `(rows, targets)` for several targets."""
        values = self._run("model_", X).astype(np.float64)
        return values if self.n_outputs_ > 1 else values[:, 0]

    def _encode(self, y: NDArray) -> tuple[NDArray, dict[str, Any]]:
        if y.dtype.kind in "US" or isinstance(y.flat[0], str):
            raise ValueError(
                f"y holds text, such as {str(y.flat[0])!r}. Use `GeoClassifier` for classes."
            )
        return check_array(y, dtype=np.float64, input_name="y"), {}

    def _targets(self, values: NDArray, rows: NDArray[np.intp]) -> Targets:
        return Quantities(values, rows)
