"""`GeoClassifier` and `GeoRegressor`."""

import math
from functools import reduce
from typing import Any, ClassVar, Self

import keras
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from keras_geo._backend import float32
from keras_geo._checks import check_choice, check_count, check_positive
from keras_geo._data import (
    Indices,
    Rows,
    check_precision,
    encode_classes,
    plan_rows,
    read_groups,
    read_quantities,
    read_table,
    read_targets,
    read_unlabeled,
    read_weights,
)
from keras_geo.estimators._assembly import fit_ensemble
from keras_geo.estimators._choice import choose_geometry, is_learned, reads_target, usable_paths
from keras_geo.estimators._conformal import Conformal, related_rows
from keras_geo.estimators._familiarity import Familiarity, warn_of
from keras_geo.estimators._lengths import Equalizer
from keras_geo.estimators._network import fit_network
from keras_geo.estimators._running import Answers, run
from keras_geo.estimators._search import Options
from keras_geo.geometry import Layout, Line
from keras_geo.linear import Labels, Quantities, Targets
from keras_geo.networks import TrainingData
from keras_geo.preprocessing import DERIVATIVES, read_steps
from keras_geo.ridge import limit_threads

_LEAST_SHARE = 0.02
"""What "balanced" adds to the share of a class with one row. With n rows it adds an nth of it."""
_TOO_OLD = "This estimator was saved in format 1, which does not keep {}. Fit it again."


class _Estimator(TransformerMixin, BaseEstimator):
    """What classification and regression have in common."""

    # With metadata routing on, scikit-learn's tools then pass `groups` to `fit` by default.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        geometry: Any = "auto",
        *,
        preprocessing: Any = "auto",
        paths: str = "all",
        depth: int = 3,
        width: float = 1.0,
        time_ordered: bool = False,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.geometry = geometry
        self.preprocessing = preprocessing
        self.paths = paths
        self.depth = depth
        self.width = width
        self.time_ordered = time_ordered
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, unlabeled: Any = None
    ) -> Self:
        """Learns the geometry if asked, tries the paths on inner splits, and blends the best.

        Args:
            X: An array, sparse matrix or data frame with one sample per row, flat or in the
                geometry's shape, and with any channels last. NaN marks a missing value. Or a list
                of series that differ in length, with any channels first or last.
            y: One target per row, or a column for each of several. Quantities may have any shape.
            sample_weight: How much each row counts.
            groups: Rows with the same value here, such as one person's, stay on one side of
                every inner split.
            unlabeled: More rows like those of `X`, which have no target. They take part in
                learning the geometry, the scaling and the filling in of missing values.
        """
        check_choice("paths", self.paths, ("all", "geometric", "plain", "network"))
        depth = check_count("depth", self.depth)
        steps, width = read_steps(self.preprocessing), check_positive("width", self.width)
        if self.paths == "plain" and not set(steps or ()).isdisjoint(DERIVATIVES):
            raise ValueError(
                'A derivative follows the geometry, so it leaves no "plain" path. Pass '
                '`paths="all"`, or leave that step out.'
            )
        equalizer = Equalizer.of(X, self.geometry)
        table, shape = read_table(equalizer.read(X) if equalizer else X), np.asarray(y).shape[1:]
        if equalizer and unlabeled is not None:
            unlabeled = equalizer.read(unlabeled)
        unlabeled = read_unlabeled(unlabeled, table)
        asked = Line(equalizer.length) if equalizer else self.geometry
        y = read_targets(y, table.rows.shape[0], type(self).__name__)
        weights, groups = self._weights(sample_weight, y), read_groups(groups, len(y))
        values, fitted = self._encode(y, weights)
        check_precision("X", table, values)
        # `random_state=None` must not draw from NumPy's global state.
        state = self.random_state
        random = np.random.default_rng(
            None if state is None else check_random_state(state).randint(2**31)
        )
        plan = plan_rows(
            table.rows, values, weights, groups, random, time_ordered=self.time_ordered
        )
        seen = plan.sample
        if reads_target(self.geometry) and plan.splits:
            # Rows that shaped the geometry could not judge the paths on it.
            plan = plan._replace(splits=plan.splits[: math.ceil(len(plan.splits) / 2)])
            seen = plan.sample[reduce(np.intersect1d, (train for train, _ in plan.splits))]
        bar = tqdm(desc="fitting", unit=" paths", disable=not self.verbose, leave=False)

        def progress(name: str) -> None:
            bar.set_postfix_str(name, refresh=False)
            bar.update()

        with bar, limit_threads(len(plan.sample)), float32():
            geometry = choose_geometry(asked, table, seen, values[seen, 0], unlabeled)
            paths = (
                self.paths
                if is_learned(self.geometry)
                else usable_paths(geometry, len(y), self.paths)
            )
            layout = Layout(geometry, table.shape, table.names)
            data = TrainingData(table, layout, values, plan, unlabeled)
            targets, options = (
                self._targets(values, plan.rows),
                Options(steps, paths, width, progress),
            )
            if paths == "network":
                ensemble = fit_network(geometry, depth, data, targets, options, random)
            else:
                ensemble = fit_ensemble(geometry, data, targets, options, random)
            units = related_rows(groups, len(y), time_ordered=self.time_ordered)
            familiarity = Familiarity.of(ensemble.model, data, units)
        self.__dict__.pop("feature_names_in_", None)
        if table.names is not None:
            self.feature_names_in_ = np.array(table.names, object)
        self.__dict__.update(fitted)
        self.n_features_in_, self.n_outputs_ = table.rows.shape[1], y.shape[1]
        self.geometry_ = geometry
        self.model_, self.node_model_, self.paths_, held_out = ensemble
        if len(shape) > 1 and not targets.classes:
            outputs = keras.layers.Reshape(shape, dtype="float32")(self.model_.output)
            self.model_ = keras.Model(self.model_.input, outputs, name=self.model_.name)
        self.equalizer_ = equalizer
        self.familiarity_: Familiarity | None = familiarity
        self.conformal_ = held_out and Conformal.of(held_out, plan.weights, units)
        return self

    def unfamiliarity(self, X: Any) -> NDArray[np.float64]:
        """Returns a number for each row, which is above 1 if it is unlike the training rows.

        It combines Hotelling's T², the Q residual and the row's shape, with limits that about 1%
        of ordinary rows exceed. `predict` gives an `UnfamiliarRowsWarning` for such rows.
        """
        found = assess(self, X).unfamiliarity
        if found is None:
            raise ValueError(_TOO_OLD.format("what its training rows were like"))
        return found

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Returns derived features: the activations at the nodes of the best geometric path."""
        rows = self._read_like_fit(X)
        return run(self.node_model_, rows).outputs.reshape(rows.shape[0], -1)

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

    def _outputs(self, X: Any) -> NDArray[np.float64]:
        """Returns the model's flat outputs, and warns of unfamiliar rows."""
        outputs, unfamiliarity = assess(self, X)
        if unfamiliarity is not None:
            warn_of(unfamiliarity)
        return outputs.reshape(len(outputs), -1).astype(np.float64)

    @property
    def _conformal(self) -> Conformal:
        check_is_fitted(self)
        if self.familiarity_ is None:
            raise ValueError(_TOO_OLD.format("its held-out errors"))
        if self.conformal_ is None:
            raise ValueError(
                'With `paths="network"` no row is held out, so the errors on new rows are unknown. '
                "For intervals and sets, fit with other `paths`."
            )
        return self.conformal_

    def _read_like_fit(self, X: Any) -> Rows:
        """Returns the flat rows of X, with the columns that `fit` saw."""
        check_is_fitted(self)
        X = self.equalizer_.read(X) if self.equalizer_ else X
        table = read_table(X, fitted_names=self._names or ())
        shape = self.model_.input_shape[1:]
        if table.rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the columns that `fit` saw."
            )
        if len(table.shape) > 1 and table.shape not in (shape, self.geometry_.input_shape):
            raise ValueError(
                f"X has samples of shape {table.shape}, but `fit` saw {shape}. "
                "Pass the axes in the same order."
            )
        return table.rows

    @property
    def _names(self) -> tuple[str, ...] | None:
        return tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _weights(self, sample_weight: Any, y: NDArray) -> NDArray[np.float64]:
        return read_weights(sample_weight, len(y))

    def _encode(self, y: NDArray, weights: NDArray) -> tuple[NDArray, dict[str, Any]]:
        """Returns the targets as numbers, and the fitted attributes that describe them."""
        raise NotImplementedError

    def _targets(self, values: NDArray, rows: Indices) -> Targets:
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

    It tries paths: ridge regression on the columns, on random features and on filter responses,
    with and without the geometry. Those that predict held-out
    training rows best are blended into one model, which takes raw rows.

    Args:
        geometry: A geometry, a description such as "line(700)", or a way to learn one from the
            training rows: "mapper", "neighbors", a `Mapper`, or "auto". If the samples have
            several axes, that finds which are lines and which are channels. Otherwise it is what
            `discover` finds. For under 32
            columns, or without giotto-tda, "neighbors" stands in for Mapper.
        preprocessing: "auto" tries those steps that suit the values. Or None, a step, or a
            list of steps: "clip", "log", "log_cpm", "unit_length", "snv", "derivative" and
            "second_derivative". Missing values are always filled in, and columns scaled.
        paths: "all", or only the "geometric" ones, or only the "plain" ones. Or "network", for
            the network of `build_model` alone, trained on the rows.
        depth: That network's number of local layers.
        width: Multiplies the channels and units of the other paths. Time and size grow with it.
        class_weight: "balanced", or a dict from class to weight. Probabilities then describe
            a population with those weights.
        decision: "probable" predicts the most probable class. "balanced" divides each probability
            by its class's share first, so rare classes count alike. No probability changes.
        time_ordered: Whether the rows are in time order. Inner splits then train on the past.
        random_state: Makes the result repeat exactly.
        verbose: Whether to show progress, on stderr.

    Attributes:
        classes_: The classes, or a list of them for each of several targets.
        decision_weights_: What `predict` multiplies each class's probability by.
        geometry_: The geometry that was given or learned.
        model_: The Keras model, from raw samples to probabilities.
        node_model_: The Keras model behind `transform`.
        paths_: A data frame of the paths that were tried, with each one's `share` of the model
            and its held-out `loss`, where 1 is that of guessing.
        equalizer_: For series of unequal length, what brings them to the input of `model_`.
        familiarity_: What `unfamiliarity` compares rows with.
        conformal_: The held-out errors behind `predict_set` and `predict_interval`.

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
        depth: int = 3,
        width: float = 1.0,
        class_weight: Any = None,
        decision: str = "probable",
        time_ordered: bool = False,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            geometry,
            preprocessing=preprocessing,
            paths=paths,
            depth=depth,
            width=width,
            time_ordered=time_ordered,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight
        self.decision = decision

    def predict_proba(self, X: Any) -> Any:
        """Returns calibrated `(rows, classes)` probabilities, or a list for several targets."""
        flat = self._outputs(X)
        by_target = flat.reshape(len(flat), self.n_outputs_, -1).swapaxes(0, 1)
        classes = self.classes_ if self.n_outputs_ > 1 else [self.classes_]
        parts = [p[:, : len(names)] for p, names in zip(by_target, classes, strict=True)]
        parts = [p / p.sum(axis=1, keepdims=True) for p in parts]
        return parts if self.n_outputs_ > 1 else parts[0]

    def predict(self, X: Any) -> NDArray:
        """Returns each row's class: the most probable, unless `decision` is "balanced"."""
        probabilities = self.predict_proba(X)
        if self.n_outputs_ == 1:
            return self.classes_[np.argmax(probabilities * self.decision_weights_, axis=1)]
        parts = zip(self.classes_, probabilities, self.decision_weights_, strict=True)
        return np.column_stack([classes[np.argmax(p * w, axis=1)] for classes, p, w in parts])

    def predict_set(self, X: Any, coverage: float = 0.9) -> Any:
        """Marks the classes that each row may have: `(rows, classes)`, or a list for each target.

        By conformal prediction, the set holds the true class for about `coverage` of new rows
        that are like the training rows. It is empty where no class is probable enough.
        """
        conformal, flat = self._conformal, self._outputs(X)
        sets = conformal.sets(flat.reshape(len(flat), self.n_outputs_, -1), coverage)
        parts = [sets[:, k, : len(names)] for k, names in enumerate(per_target(self)[0])]
        return parts if self.n_outputs_ > 1 else parts[0]

    def _weights(self, sample_weight: Any, y: NDArray) -> NDArray[np.float64]:
        weights = super()._weights(sample_weight, y)
        if self.class_weight is None:
            return weights
        return weights * compute_sample_weight(self.class_weight, y)

    def _encode(self, y: NDArray, weights: NDArray) -> tuple[NDArray, dict[str, Any]]:
        check_choice("decision", self.decision, ("probable", "balanced"))
        labels, classes = encode_classes(y)
        shares = [np.bincount(column, weights) / weights.sum() for column in labels.T]
        # The probability of a class with a handful of rows is too noisy to multiply by thousands.
        shares = [
            np.where(share > 0, share + _LEAST_SHARE / np.bincount(column), np.inf)
            for share, column in zip(shares, labels.T, strict=True)
        ]
        factors = [share ** -float(self.decision == "balanced") for share in shares]
        fitted = {"classes_": classes, "decision_weights_": factors}
        return labels, {name: each if len(each) > 1 else each[0] for name, each in fitted.items()}

    def _targets(self, values: NDArray, rows: Indices) -> Targets:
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
        """Returns one value per row, or for several targets an array of the shape that `y` had."""
        values, shape = self._outputs(X), self.model_.output_shape[1:]
        return values[:, 0] if shape == (1,) else values.reshape(-1, *shape)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns R², averaged over any several targets."""
        predicted = self._outputs(X)
        y = read_targets(y, len(predicted), "score")
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """Returns lower and upper bounds: `(rows, 2)`, or `(rows, targets, 2)` for several.

        By conformal prediction, they hold the true value for about `coverage` of new rows that
        are like the training rows. They are infinite if too few rows were held out to tell.
        """
        return self._conformal.intervals(self.predict(X), coverage)

    def _encode(self, y: NDArray, weights: NDArray) -> tuple[NDArray, dict[str, Any]]:
        return read_quantities(y), {}

    def _targets(self, values: NDArray, rows: Indices) -> Targets:
        return Quantities(values, rows)


def assess(estimator: Any, X: Any) -> Answers:
    """Returns the outputs of an estimator's model and each row's unfamiliarity, with no warning."""
    rows = estimator._read_like_fit(X)
    return run(estimator.model_, rows, estimator.familiarity_)


def per_target(estimator: Any) -> tuple[list[NDArray], list[NDArray]]:
    """Returns the classes and the decision weights of each target, or none for quantities."""
    if not hasattr(estimator, "decision_weights_"):
        return [], []
    classes, weights = estimator.classes_, estimator.decision_weights_
    return (classes, weights) if isinstance(classes, list) else ([classes], [weights])
