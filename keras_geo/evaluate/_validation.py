"""Fits an estimator, and its baselines if asked, on each fold of a table."""

from numbers import Integral
from typing import Any, NamedTuple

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
from keras_geo.estimators import Equalizer, GeoClassifier, GeoRegressor, is_learned
from keras_geo.evaluate._baselines import Problem, predict_baselines
from keras_geo.evaluate._score import row_ids, scores_of
from keras_geo.evaluate._scoring import Scorer, is_uneven
from keras_geo.evaluate._subject import Predicted, Subject
from keras_geo.geometry import Layout, Line, as_geometry
from keras_geo.ridge import limit_threads

GEOMETRIC, SHUFFLED, GUESS = "keras_geo", "shuffled columns", "no features"

# Folds run until this many rows are held out, and of each class this many or all.
_ENOUGH_HELD, _ENOUGH_OF_A_CLASS = 2_000, 200
# Leaving out one row at a time must not keep a model for each.
_KEPT_MODELS = 5


class _Fold(NamedTuple):
    predictions: dict[str, NDArray]
    probabilities: NDArray | None
    estimator: Any


class Outcome(NamedTuple):
    """What the folds give, for their held-out rows in turn."""

    predictions: dict[str, NDArray]
    """Each model's quantities, or its classes as numbers."""
    score: Any
    """The estimator's, as from `score`."""
    estimators: list[tuple[Any, Indices]]
    """The first folds' fitted ones, each with its training rows."""


class Validation:
    """A table in folds. The arguments are those of `compare`.

    Attributes:
        estimator: Unfitted, with the settings that each fold uses.
        splits: The folds.
        scorer: Scores the predictions of `run`.
        distinct_rows: Their number in a table of settings, whose equal rows may be split.
    """

    def __init__(
        self, X: Any, y: Any, *, groups: Any, cv: Any, task: str, random_state: Any, **options: Any
    ) -> None:
        # Like the width of a table, the one length of unequal series is that of all the rows.
        equalizer = Equalizer.of(X, options["geometry"])
        self._table = read_table(equalizer.read(X) if equalizer else X)
        self._geometry = geometry = Line(equalizer.length) if equalizer else options["geometry"]
        self._ids = row_ids(self._table.rows.shape[0], X, y)
        self._target_names = getattr(y, "columns", None)
        y = read_targets(y, self._table.rows.shape[0], "compare")
        self._groups = read_groups(groups, len(y))
        self._seed = int(
            check_random_state(0 if random_state is None else random_state).randint(2**31)
        )
        others = options.pop("unlabeled")
        others = equalizer.read(others) if equalizer and others is not None else others
        self._unlabeled = read_unlabeled(others, self._table)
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

    def run(self, *, baselines: bool, n_jobs: int | None, verbose: bool) -> Outcome:
        jobs = (delayed(self._fold)(number, baselines) for number in range(len(self.splits)))
        # A forked process hangs in TensorFlow, so new ones stand in for those.
        forks = isinstance(get_active_backend()[0], MultiprocessingBackend)
        n_jobs = effective_n_jobs(n_jobs) if forks else n_jobs
        results = Parallel(n_jobs, "loky" if forks else None, return_as="generator")(jobs)
        folds = list(tqdm(results, "folds", len(self.splits), disable=not verbose, leave=False))
        parts, probabilities, estimators = zip(*folds, strict=True)
        names = [name for name in parts[0] if all(name in part for part in parts)]
        found = {name: np.concatenate([part[name] for part in parts]) for name in names}
        y = self._y[self.scorer.rows]
        if self._classes is None:
            own = [Predicted(column) for column in found[GEOMETRIC].T]
        else:
            y = self._classes[y][:, None]
            own = [Predicted(found[GEOMETRIC], self._classes, np.concatenate(probabilities))]
        ids = self._ids[self.scorer.rows]
        score = scores_of(y, own, ids, self.scorer.design, self._target_names)
        kept = zip(estimators[:_KEPT_MODELS], self.splits, strict=False)
        return Outcome(found, score, [(fitted, train) for fitted, (train, _) in kept])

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

    def _fold(self, number: int, baselines: bool) -> _Fold:
        train, held = self.splits[number]
        rows, y = self._table.rows, self._y[train]
        groups = None if self._groups is None else self._groups[train]

        def predict(estimator: Any, columns: Any) -> tuple[NDArray, NDArray | None]:
            X = self._table._replace(rows=rows[train][:, columns])
            others = None if self._unlabeled is None else self._unlabeled[:, columns]
            labels = y if self._classes is None else self._classes[y]
            estimator.fit(X, labels, groups=groups, unlabeled=others)
            found = Subject(estimator, "compare").predict(rows[held][:, columns])
            if self._classes is None:
                return np.column_stack([own.values for own in found]), None
            # The training rows may lack a class.
            known, probabilities = np.unique(y), np.zeros((len(held), len(self._classes)))
            probabilities[:, known] = found[0].probabilities
            return known[found[0].values], probabilities

        estimator, found = clone(self.estimator).set_params(geometry=self._geometry), {}
        found[GEOMETRIC], probabilities = predict(estimator, slice(None))
        # A class that changed with the fold would be the one that each fold holds least of.
        guess = np.bincount(self._y).argmax() if y.ndim == 1 else y.mean(axis=0)
        found[GUESS] = np.full_like(found[GEOMETRIC], guess)
        if baselines:
            random = np.random.default_rng(self._seed)
            twin = clone(self.estimator).set_params(geometry=estimator.geometry_)
            found[SHUFFLED] = predict(twin, random.permutation(rows.shape[1]))[0]
            splits = inner_splits(
                y.reshape(len(y), -1)[:, 0], random, most=5, **self._constraints(train)
            )
            problem = Problem(rows[train], y, self._balanced, splits, self._seed)
            with limit_threads(len(train)):
                found.update(predict_baselines(problem, rows[held]))
        return _Fold(found, probabilities, estimator if number < _KEPT_MODELS else None)
