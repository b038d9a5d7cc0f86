"""Fits an estimator, and its baselines if asked, on each fold of a table."""

from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from tqdm import tqdm

from keras_geo._checks import check_count
from keras_geo.ensemble import Layout
from keras_geo.evaluate._baselines import Problem, predict_baselines
from keras_geo.evaluate._choice import is_learned
from keras_geo.evaluate._estimators import GeoClassifier, GeoRegressor
from keras_geo.evaluate._inputs import distinct_rows, read_inputs, read_targets
from keras_geo.evaluate._scoring import Scorer, is_uneven
from keras_geo.evaluate._settings import limit_threads
from keras_geo.evaluate._splits import (
    Rows,
    Splits,
    enough_splits,
    inner_splits,
    make_splits,
    read_groups,
)
from keras_geo.geometry import as_geometry

GEOMETRIC, SHUFFLED, GUESS = "keras_geo", "shuffled columns", "no features"

_MAX_CLASSES = 100
_ENOUGH_HELD = 2_000


def choose_task(y: NDArray) -> str:
    """Whole numbers are classes if they repeat, and are very few or number the classes in turn."""
    if y.dtype.kind not in "iuf":
        return "classification"
    values = np.unique(y)
    repeat = y.shape[1] == 1 and np.all(values % 1 == 0) and len(values) <= max(2, len(y) / 3)
    numbered = values[0] in (0, 1) and np.all(np.diff(values) == 1) and len(values) <= _MAX_CLASSES
    return "classification" if repeat and (numbered or len(values) <= 5) else "regression"


class Validation:
    """A table in folds. The arguments are those of `compare`.

    Attributes:
        estimator: Unfitted, with the settings that each fold uses.
        splits: The folds.
        scorer: Scores what `predictions` returns.
    """

    def __init__(
        self, X: Any, y: Any, *, groups: Any, cv: Any, task: str, random_state: Any, **options: Any
    ) -> None:
        self._inputs = read_inputs(X)
        y = read_targets(y, self._inputs.rows.shape[0], "compare")
        self._groups = read_groups(groups, len(y))
        self._seed = int(
            check_random_state(0 if random_state is None else random_state).randint(2**31)
        )
        geometry = options["geometry"]
        if not is_learned(geometry):
            geometry = as_geometry(geometry)
            Layout(geometry, self._inputs.shape, self._inputs.names)
            if geometry.saw_target:
                raise ValueError(
                    "This geometry was learned with `y`, so the held-out rows would be no test "
                    'of it. Pass "mapper", "neighbors", "auto" or an unfitted `Mapper`, which '
                    "is learned anew in each fold."
                )
        is_class = (choose_task(y) if task == "auto" else task) == "classification"
        self.estimator: Any = (GeoClassifier if is_class else GeoRegressor)(**options)
        self._y, fitted = self.estimator._encode(y)
        self._classes = fitted.get("classes_")
        if is_class and y.shape[1] > 1:
            raise ValueError(f"y has {y.shape[1]} columns of classes. Compare one at a time.")
        self._y = self._y[:, 0] if is_class else self._y
        if is_class and (counts := np.bincount(self._y)).min() < 2:
            raise ValueError(
                f"The class {fitted['classes_'].tolist()[counts.argmin()]!r} has one row, so no "
                "fold can both learn and test it. Correct that label or leave the row out; or if "
                "the target is a quantity, set `task` to regression."
            )
        self._units = self._groups
        """What stays on one side of a split: groups or, without any, copies of a row."""
        if self._groups is None and not self.estimator.time_ordered:
            first, copies = distinct_rows(self._inputs.rows, self._y.reshape(len(y), -1))
            self._units = copies if len(first) < len(y) else None
        self.splits = self._split(cv)
        self.estimator.set_params(random_state=self._seed)
        self._balanced = is_class and is_uneven(self._y)
        if self._balanced and "class_weight" not in options:
            self.estimator.set_params(class_weight="balanced")
        self.scorer = Scorer(self._y, self.splits, self._units, balanced=self._balanced)

    def predictions(
        self, *, baselines: bool, n_jobs: int | None, verbose: bool
    ) -> dict[str, NDArray]:
        """Returns each model's predictions for the held-out rows of all the folds, in turn."""
        jobs = (delayed(self._fold)(train, held, baselines) for train, held in self.splits)
        results = Parallel(n_jobs, return_as="generator")(jobs)
        folds = list(tqdm(results, "folds", len(self.splits), disable=not verbose, leave=False))
        names = [name for name in folds[0] if all(name in fold for fold in folds)]
        return {name: np.concatenate([fold[name] for fold in folds]) for name in names}

    def _split(self, cv: Any) -> Splits:
        y, groups = self._y.reshape(len(self._y), -1), self._groups
        if cv is None or isinstance(cv, Integral):
            groups, ordered = self._units, self.estimator.time_ordered
            random = np.random.default_rng(self._seed)
            count = 5 if cv is None else check_count("cv", cv, minimum=2)
            splits = make_splits(y[:, 0], groups, count, random, time_ordered=ordered)
            if cv is None and self._groups is None:
                splits = enough_splits(splits, _ENOUGH_HELD)
        else:
            pairs = check_cv(cv).split(self._inputs.rows, y[:, 0], groups)
            splits = [(np.arange(len(y))[train], np.arange(len(y))[held]) for train, held in pairs]
            if all(train.max() < held.min() for train, held in splits) and len(splits) > 1:
                self.estimator.set_params(time_ordered=True)
        units = np.arange(len(y)) if groups is None else groups
        if any(np.isin(units[held], units[train]).any() for train, held in splits):
            raise ValueError(
                "`cv` puts a row or a group on both sides of a fold. Pass a number of folds, or "
                "a splitter that respects groups, such as `GroupKFold`."
            )
        if not splits or any(len(np.unique(y[train], axis=0)) < 2 for train, _ in splits):
            raise ValueError(
                f"The {len(y)} rows cannot be split so that each fold trains on two different "
                "targets. Give each class at least two rows, in different groups."
            )
        return splits

    def _fold(self, train: Rows, held: Rows, baselines: bool) -> dict[str, NDArray]:
        rows, y = self._inputs.rows, self._y[train]
        groups = None if self._groups is None else self._groups[train]
        weights = compute_sample_weight("balanced", y) if self._balanced else np.ones(len(y))

        def predict(estimator: Any, columns: Any) -> NDArray:
            X, new = (self._inputs._replace(rows=rows[part][:, columns]) for part in (train, held))
            if self._classes is None:
                return estimator.fit(X, y, groups=groups).predict(new).reshape(-1, y.shape[1])
            predicted = estimator.fit(X, self._classes[y], groups=groups).predict(new)
            return np.searchsorted(self._classes, predicted)

        estimator = clone(self.estimator)
        found = {GEOMETRIC: predict(estimator, slice(None))}
        guess = np.bincount(y, weights).argmax() if y.ndim == 1 else y.mean(axis=0)
        found[GUESS] = np.full_like(found[GEOMETRIC], guess)
        if baselines:
            random = np.random.default_rng(self._seed)
            twin = clone(self.estimator).set_params(geometry=estimator.geometry_)
            found[SHUFFLED] = predict(twin, random.permutation(rows.shape[1]))
            units = None if self._units is None else self._units[train]
            units = groups if twin.time_ordered else units
            splits = inner_splits(
                y.reshape(len(y), -1)[:, 0], units, random, time_ordered=twin.time_ordered, most=5
            )
            splits = enough_splits(splits) if groups is None else splits
            problem = Problem(rows[train], y, weights, splits, self._seed)
            with limit_threads(len(train)):
                found.update(predict_baselines(problem, rows[held]))
        return found
