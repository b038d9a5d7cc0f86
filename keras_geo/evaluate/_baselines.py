"""The models that a geometry has to beat, each tuned inside the rows that it is given."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context, ensemble, linear_model, neural_network, svm
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor

from keras_geo._data import Splits, fill_means, log_unit, measure, suits_log

_MAX_SVM_ROWS = 10_000
_MAX_PLS_COMPONENTS = 24

Fit = tuple[float, Callable[[], NDArray]]
"""A setting's held-out loss, and a function that gives its scores for the new rows."""


class Problem(NamedTuple):
    """Training rows. Classes are numbered from 0; quantities have a column per target."""

    X: Any
    y: NDArray
    balanced: bool
    """Whether every class counts alike."""
    splits: Splits
    seed: int

    @property
    def classes(self) -> int:
        return int(self.y.max()) + 1 if self.y.ndim == 1 else 0

    @property
    def scores(self) -> NDArray:
        return np.eye(self.classes)[self.y] if self.classes else self.y

    @property
    def class_weights(self) -> NDArray:
        if not self.balanced:
            return np.ones(self.scores.shape[1])
        return len(self.y) / self.classes / np.maximum(np.bincount(self.y), 1)

    @property
    def weights(self) -> NDArray:
        return self.class_weights[self.y] if self.classes else np.ones(len(self.y))

    def loss(self, truth: NDArray, predicted: NDArray) -> float:
        """The summed error. Classes come as labels or as scores."""
        if not self.classes:
            return float(np.sum((truth - predicted.reshape(truth.shape)) ** 2))
        truth, predicted = (a.argmax(axis=1) if a.ndim > 1 else a for a in (truth, predicted))
        return float(self.class_weights[truth] @ (truth != predicted))


def predict_baselines(problem: Problem, X: Any) -> Iterator[tuple[str, NDArray]]:
    """Yields each baseline's name, and its predictions for `X`."""
    mean, unit, rows = 0, 1, np.arange(len(problem.y))
    if not problem.classes:
        mean, unit = problem.y.mean(axis=0), problem.y.std(axis=0) + 1e-300
        problem = problem._replace(y=(problem.y - mean) / unit)
    splits = [split for split in problem.splits if np.ptp(problem.y[split[0]])]
    scalings = _scalings(problem._replace(splits=splits or [(rows, rows)]), X)
    for name, (baseline, is_tuned) in _BASELINES.items() if scalings else ():
        if (
            (name == "logistic" and not problem.classes)
            or (name == "PLS" and sparse.issparse(X))
            or (name == "SVM" and len(problem.y) > _MAX_SVM_ROWS)
        ):
            continue
        with warnings.catch_warnings(), config_context(enable_metadata_routing=False):
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", module="sklearn")
            fits = (
                fit for pair in (scalings if is_tuned else scalings[:1]) for fit in baseline(*pair)
            )
            predicted = min(fits, key=lambda fit: fit[0])[1]()
        if problem.classes:
            yield name, predicted.argmax(axis=1) if predicted.ndim > 1 else predicted
        else:
            yield name, predicted.reshape(X.shape[0], -1) * unit + mean


def _scalings(problem: Problem, X: Any) -> list[tuple[Problem, Any]]:
    """Returns both tables standardised, with one common scale, and as logarithms, where apt."""
    statistics = measure(problem.X)
    tables = [fill_means(rows.astype(float), statistics.mean) for rows in (problem.X, X)]
    varied = statistics.deviation[statistics.deviation > 0]
    if not varied.size:
        return []
    found = [_standardized(tables, common=False)]
    if varied.max() > 2 * varied.min():
        found.append(_standardized(tables, common=True))
    if suits_log(tables[0]):
        unit = log_unit(tables[0])
        found.append(
            _standardized([np.log1p((abs(t) + t) / (2 * unit)) for t in tables], common=True)
        )
    return [(problem._replace(X=train), new) for train, new in found]


def _standardized(tables: list[Any], *, common: bool) -> list[Any]:
    statistics = measure(tables[0])
    deviation = statistics.deviation
    scale = np.sqrt(np.mean(deviation[deviation > 0] ** 2)) if common else statistics.scale
    if sparse.issparse(tables[0]):
        return [sparse.csr_array(rows * (1 / scale)) for rows in tables]
    return [(rows - statistics.mean) / scale for rows in tables]


def _search(
    problem: Problem, model: Any, grid: dict[str, Any], table: Any, y: NDArray, X: Any
) -> Fit:
    """Tunes `model` over a grid that starts from its simplest setting, which wins ties."""

    def score(fitted: Any, rows: Any, truth: NDArray) -> float:
        return -problem.loss(truth, fitted.predict(rows))

    search = GridSearchCV(
        model, grid, scoring=score, cv=problem.splits, refit=False, error_score="raise"
    )
    search.fit(table, y, sample_weight=problem.weights)
    model.set_params(**search.best_params_)
    return -search.best_score_, lambda: model.fit(table, y, sample_weight=problem.weights).predict(
        X
    )


def _rotated(problem: Problem, X: Any) -> tuple[Any, Any]:
    """Returns wide rows in a basis of their span, which leaves an L2-penalised fit unchanged."""
    if sparse.issparse(X) or problem.X.shape[1] <= 2 * len(problem.y):
        return problem.X, X
    squares, vectors = np.linalg.eigh(problem.X @ problem.X.T)
    kept = squares >= 1e-12 * squares[-1]
    sizes = np.sqrt(np.maximum(squares[kept], 1e-300))
    return vectors[:, kept] * sizes, X @ problem.X.T @ vectors[:, kept] / sizes


def _ridge(problem: Problem, X: Any) -> Iterator[Fit]:
    table, X = _rotated(problem, X)
    grid = {"alpha": problem.X.shape[1] * np.logspace(2, -7, 10)}
    yield _search(problem, linear_model.Ridge(), grid, table, problem.scores, X)


def _logistic(problem: Problem, X: Any) -> Iterator[Fit]:
    (table, X), model = _rotated(problem, X), linear_model.LogisticRegression(max_iter=500)
    yield _search(problem, model, {"C": np.logspace(-3, 2, 6)}, table, problem.y, X)


def _svm(problem: Problem, X: Any) -> Iterator[Fit]:
    known, new = (euclidean_distances(rows, problem.X, squared=True) for rows in (problem.X, X))
    grid = {"C": [1, 10, 100] if problem.classes else [1, 10, 100, 1_000]}
    for gamma in (2, 0.5, 0.1):
        table, X = (np.exp(-gamma / (known.mean() or 1) * squares) for squares in (known, new))
        if problem.classes:
            yield _search(problem, svm.SVC(kernel="precomputed"), grid, table, problem.y, X)
        else:
            fits = [
                _search(problem, svm.SVR(kernel="precomputed"), grid, table, y, X)
                for y in problem.y.T
            ]
            yield sum(loss for loss, _ in fits), partial(_side_by_side, fits)


def _side_by_side(fits: list[Fit]) -> NDArray:
    return np.column_stack([predict() for _, predict in fits])


def _along_path(
    problem: Problem, table: Any, X: Any, path: Callable[..., Iterator[NDArray]]
) -> Fit:
    """Tunes a model whose one run gives every setting, which a grid search would fit anew."""
    scores, weights = problem.scores, problem.weights
    losses = [
        [
            problem.loss(scores[held], p)
            for p in path(table[train], scores[train], weights[train], table[held])
        ]
        for train, held in problem.splits
    ]
    means = np.mean(losses, axis=0)
    return means.min(), lambda: next(islice(path(table, scores, weights, X), means.argmin(), None))


def _lasso(problem: Problem, X: Any) -> Iterator[Fit]:
    """Least squares with an L1 penalty, on each target or on each class against the rest."""

    def path(table: Any, scores: NDArray, weights: NDArray, new: Any) -> Iterator[NDArray]:
        scores = scores[:, 1:] if problem.classes == 2 else scores
        largest = np.abs(table.T @ (scores - scores.mean(axis=0))).max() / len(scores) + 1e-12
        table = sparse.csc_matrix(table) if sparse.issparse(new) else np.asfortranarray(table)
        tall = not sparse.issparse(new) and len(scores) > table.shape[1]
        model = linear_model.Lasso(max_iter=500, tol=1e-3, warm_start=True, precompute=tall)
        for number, alpha in enumerate(largest * np.logspace(-0.25, -3, 8)):
            # A fit that is no longer sparse converges slowly, and ridge covers that ground.
            if not number or np.count_nonzero(model.coef_) < scores.size / 2:
                model.set_params(alpha=alpha).fit(table, scores, weights)
            predicted = model.predict(new).reshape(new.shape[0], -1)
            yield np.c_[1 - predicted, predicted] if problem.classes == 2 else predicted

    yield _along_path(problem, problem.X, X, path)


def _pls(problem: Problem, X: Any) -> Iterator[Fit]:
    limit = max(_MAX_PLS_COMPONENTS, 2 * problem.classes)

    def path(table: Any, scores: NDArray, weights: NDArray, new: Any) -> Iterator[NDArray]:
        components, loadings = np.zeros((len(new), 0)), np.zeros((scores.shape[1], 0))
        if rank := min(limit, np.linalg.matrix_rank(table[: 2 * limit] - table[0])):
            model = PLSRegression(rank, scale=False, max_iter=50).fit(table, scores)
            components, loadings = np.nan_to_num(model.transform(new)), model.y_loadings_
        for count in range(1, limit + 1):
            predicted = components[:, :count] @ loadings[:, :count].T + scores.mean(axis=0)
            yield predicted * problem.class_weights

    yield _along_path(problem, *_rotated(problem, X), path)


def _untuned(problem: Problem, model: Any, table: Any, X: Any) -> NDArray:
    """These models get no weights, so class weights apply to their probabilities."""
    if not problem.classes:
        return model.fit(table, problem.y).predict(X)
    probabilities = np.zeros((X.shape[0], problem.classes))
    probabilities[:, np.unique(problem.y)] = model.fit(table, problem.y).predict_proba(X)
    return probabilities * problem.class_weights


def _trees(problem: Problem, X: Any) -> Iterator[Fit]:
    if problem.classes:
        model = ensemble.ExtraTreesClassifier(300, random_state=problem.seed)
    else:
        model = MultiOutputRegressor(
            ensemble.ExtraTreesRegressor(100, max_features=0.3, random_state=problem.seed)
        )
    yield 0, partial(_untuned, problem, model, problem.X, X)


def _dense_net(problem: Problem, X: Any) -> Iterator[Fit]:
    # Adam's steps suit inputs whose squares sum to some hundreds.
    unit = max(1, problem.X.shape[1] / 256) ** 0.5
    table, X = ((rows / unit).astype(np.float32) for rows in _rotated(problem, X))
    kind = neural_network.MLPClassifier if problem.classes else neural_network.MLPRegressor
    model = kind(hidden_layer_sizes=(256,), alpha=0.1, random_state=problem.seed)
    yield 0, partial(_untuned, problem, model, table, X)


_BASELINES: dict[str, tuple[Callable[[Problem, Any], Iterator[Fit]], bool]] = {
    "dense net": (_dense_net, False),
    "ridge": (_ridge, True),
    "logistic": (_logistic, True),
    "lasso": (_lasso, True),
    "PLS": (_pls, True),
    "SVM": (_svm, True),
    "trees": (_trees, False),
}
"""Each baseline, and whether it is tuned: over its settings and over the scalings."""
