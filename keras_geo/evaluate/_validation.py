"""Fits an estimator, and its baselines if asked, on each fold of a table."""

from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import MultiprocessingBackend, get_active_backend
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from tqdm import tqdm

from keras_geo._checks import check_count
from keras_geo._data import (
    Indices,
    Splits,
    encode_classes,
    enough_splits,
    find_copies,
    holds_classes,
    inner_splits,
    keep_apart,
    make_splits,
    read_groups,
    read_quantities,
    read_table,
    read_targets,
    read_unlabeled,
)
from keras_geo.estimators import GeoClassifier, GeoRegressor, is_learned
from keras_geo.evaluate._baselines import Problem, predict_baselines
from keras_geo.evaluate._scoring import Scorer, is_uneven
from keras_geo.geometry import Layout, as_geometry
from keras_geo.ridge import limit_threads

GEOMETRIC, SHUFFLED, GUESS = "keras_geo", "shuffled columns", "no features"

# Folds run until this many rows are held out, and of each class this many or all.
_ENOUGH_HELD, _ENOUGH_OF_A_CLASS = 2_000, 200


class Validation:
    """A table in folds. The arguments are those of `compare`.

    Attributes:
        estimator: Unfitted, with the settings that each fold uses.
        splits: The folds.
        scorer: Scores what `predictions` returns.
        distinct_rows: Their number in a table of settings, whose equal rows may be split.
    """

    def __init__(
        self, X: Any, y: Any, *, groups: Any, cv: Any, task: str, random_state: Any, **options: Any
    ) -> None:
        self._table = read_table(X)
        y = read_targets(y, self._table.rows.shape[0], "compare")
        self._groups = read_groups(groups, len(y))
        self._seed = int(
            check_random_state(0 if random_state is None else random_state).randint(2**31)
        )
        self._unlabeled = read_unlabeled(options.pop("unlabeled"), self._table)
        geometry = options["geometry"]
        if not is_learned(geometry):
            geometry = as_geometry(geometry)
            Layout(geometry, self._table.shape, self._table.names)
            if geometry.saw_target:
                raise ValueError(
                    "This geometry was learned with `y`, so the held-out rows would be no test "
                    'of it. Pass "mapper", "neighbors", "auto" or an unfitted `Mapper`, which '
                    "is learned anew in each fold."
                )
        is_class = holds_classes(y) if task == "auto" else task == "classification"
        self.estimator: Any = (GeoClassifier if is_class else GeoRegressor)(**options)
        values, classes = encode_classes(y) if is_class else (read_quantities(y), [])
        self._classes = classes[0] if is_class else None
        if is_class and y.shape[1] > 1:
            raise ValueError(f"y has {y.shape[1]} columns of classes. Compare one at a time.")
        self._y: NDArray = values[:, 0] if is_class else values
        if is_class and (counts := np.bincount(self._y)).min() < 2:
            raise ValueError(
                f"The class {classes[0].tolist()[counts.argmin()]!r} has one row, so no "
                "fold can both learn and test it. Correct that label or leave the row out; or if "
                "the target is a quantity, set `task` to regression."
            )
        numbers, are_copies = find_copies(self._table.rows)
        self._copies = numbers if are_copies else None
        self.distinct_rows = (
            None if are_copies or numbers.max() + 1 == len(y) else numbers.max() + 1
        )
        self.splits = self._split(cv)
        self.estimator.set_params(random_state=self._seed)
        self._balanced = is_class and is_uneven(self._y)
        if self._balanced and not options.keys() & {"class_weight", "decision"}:
            self.estimator.set_params(decision="balanced")
        units = self._copies if self._groups is None else self._groups
        self.scorer = Scorer(self._y, self.splits, units, balanced=self._balanced)

    def predictions(
        self, *, baselines: bool, n_jobs: int | None, verbose: bool
    ) -> dict[str, NDArray]:
        """Returns each model's predictions for the held-out rows of all the folds, in turn."""
        jobs = (delayed(self._fold)(train, held, baselines) for train, held in self.splits)
        # A forked process hangs in TensorFlow, so new ones stand in for those.
        forks = isinstance(get_active_backend()[0], MultiprocessingBackend)
        n_jobs = effective_n_jobs(n_jobs) if forks else n_jobs
        results = Parallel(n_jobs, "loky" if forks else None, return_as="generator")(jobs)
        folds = list(tqdm(results, "folds", len(self.splits), disable=not verbose, leave=False))
        names = [name for name in folds[0] if all(name in fold for fold in folds)]
        return {name: np.concatenate([fold[name] for fold in folds]) for name in names}

    def _split(self, cv: Any) -> Splits:
        y, groups = self._y.reshape(len(self._y), -1), self._groups
        if cv is None or isinstance(cv, Integral):
            count = 5 if cv is None else check_count("cv", cv, minimum=2)
            random = np.random.default_rng(self._seed)
            splits = make_splits(y[:, 0], count, random, **self._constraints(slice(None)))
            if cv is None and groups is None:
                held = _ENOUGH_HELD
                if self._classes is not None:
                    held = max(held, _ENOUGH_OF_A_CLASS * len(y) // np.bincount(self._y).min())
                splits = enough_splits(splits, held)
        else:
            pairs = check_cv(cv).split(self._table.rows, y[:, 0], groups)
            splits = [(np.arange(len(y))[train], np.arange(len(y))[held]) for train, held in pairs]
            if all(train.max() < held.min() for train, held in splits) and len(splits) > 1:
                self.estimator.set_params(time_ordered=True)
        units = np.arange(len(y)) if groups is None else groups
        if any(np.isin(units[held], units[train]).any() for train, held in splits):
            raise ValueError(
                "`cv` puts a row or a group on both sides of a fold. Pass a number of folds, or "
                "a splitter that respects groups, such as `GroupKFold`."
            )
        splits = keep_apart(splits, self._copies)
        if not splits or any(len(np.unique(y[train], axis=0)) < 2 for train, _ in splits):
            raise ValueError(
                f"The {len(y)} rows cannot be split so that each fold trains on two different "
                "targets. Give each class at least two rows, in different groups."
            )
        return splits

    def _constraints(self, rows: Any) -> dict[str, Any]:
        """What a split of these rows must respect."""
        units = {"groups": self._groups, "copies": self._copies}
        units = {name: values[rows] for name, values in units.items() if values is not None}
        return {**units, "time_ordered": self.estimator.time_ordered}

    def _fold(self, train: Indices, held: Indices, baselines: bool) -> dict[str, NDArray]:
        rows, y = self._table.rows, self._y[train]
        groups = None if self._groups is None else self._groups[train]

        def predict(estimator: Any, columns: Any) -> NDArray:
            others = None if self._unlabeled is None else self._unlabeled[:, columns]
            X, new = (self._table._replace(rows=rows[part][:, columns]) for part in (train, held))
            if self._classes is None:
                return (
                    estimator.fit(X, y, groups=groups, unlabeled=others)
                    .predict(new)
                    .reshape(-1, y.shape[1])
                )
            predicted = estimator.fit(X, self._classes[y], groups=groups, unlabeled=others).predict(
                new
            )
            return np.searchsorted(self._classes, predicted)

        estimator = clone(self.estimator)
        found = {GEOMETRIC: predict(estimator, slice(None))}
        # A class that changed with the fold would be the one that each fold holds least of.
        guess = np.bincount(self._y).argmax() if y.ndim == 1 else y.mean(axis=0)
        found[GUESS] = np.full_like(found[GEOMETRIC], guess)
        if baselines:
            random = np.random.default_rng(self._seed)
            twin = clone(self.estimator).set_params(geometry=estimator.geometry_)
            found[SHUFFLED] = predict(twin, random.permutation(rows.shape[1]))
            splits = inner_splits(
                y.reshape(len(y), -1)[:, 0], random, most=5, **self._constraints(train)
            )
            problem = Problem(rows[train], y, self._balanced, splits, self._seed)
            with limit_threads(len(train)):
                found.update(predict_baselines(problem, rows[held]))
        return found
