"""The models that a geometry has to beat, each tuned inside the rows that it is given."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import ensemble, linear_model, neural_network, svm
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import StandardScaler

from keras_geo.ensemble._preprocessing import log_unit, suits_log
from keras_geo.evaluate._splits import Rows, Splits

_MAX_SVM_ROWS = 10_000
_MAX_PLS_COMPONENTS = 24

Predictions = Iterator[NDArray]


class Problem(NamedTuple):
    """Training rows. Classes are numbered from 0; quantities have a column per target."""

    X: Any
    y: NDArray
    weights: NDArray[np.float64]
    splits: Splits
    seed: int

    @property
    def classes(self) -> int:
        return int(self.y.max()) + 1 if self.y.ndim == 1 else 0

    def part(self, rows: Rows) -> "Problem":
        return self._replace(X=self.X[rows], y=self.y[rows], weights=self.weights[rows])


def predict_baselines(problem: Problem, X: Any) -> Iterator[tuple[str, NDArray]]:
    """Yields each baseline's name, and its predictions for `X`."""
    mean, unit = 0, 1
    if not problem.classes:
        mean, unit = problem.y.mean(axis=0), problem.y.std(axis=0) + 1e-300
        problem = problem._replace(y=(problem.y - mean) / unit)
    scalings = _scalings(problem, X)
    for name, (settings, tuned) in _BASELINES.items() if scalings else ():
        if (
            (name == "logistic" and not problem.classes)
            or (name == "PLS" and sparse.issparse(X))
            or (name == "SVM" and len(problem.y) > _MAX_SVM_ROWS)
        ):
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", module="sklearn")
            losses = np.array([_losses(settings, own) for own, _ in scalings] if tuned else [[0]])
            scaling, best = np.unravel_index(losses.argmin(), losses.shape)
            predicted = next(settings(*scalings[scaling], best))
        yield name, predicted * unit + mean


def _scalings(problem: Problem, X: Any) -> list[tuple[Problem, Any]]:
    """Returns both tables standardised, with one common scale, and as logarithms, where apt."""
    imputer = SimpleImputer(keep_empty_features=True)
    tables = [imputer.fit_transform(problem.X.astype(float)), imputer.transform(X.astype(float))]
    scaler = StandardScaler(with_mean=not sparse.issparse(X)).fit(tables[0])
    varied = scaler.scale_[scaler.var_ > 1e-20 * scaler.mean_**2]
    if not varied.size:
        return []
    found = [list(map(scaler.transform, tables))]
    if varied.max() > 2 * varied.min():
        found.append(_common_scale(tables))
    if suits_log(tables[0]):
        unit = log_unit(tables[0])
        found.append(_common_scale([np.log1p((abs(t) + t) / (2 * unit)) for t in tables]))
    return [(problem._replace(X=train), new) for train, new in found]


def _common_scale(tables: list[Any]) -> list[Any]:
    scaler = StandardScaler(with_mean=not sparse.issparse(tables[0])).fit(tables[0])
    scaler.scale_ = np.full_like(scaler.scale_, np.sqrt(np.mean(scaler.var_[scaler.var_ > 0])))
    return list(map(scaler.transform, tables))


def _losses(settings: Callable[..., Predictions], problem: Problem) -> Any:
    """Returns the held-out error of each setting. With nothing held out, the third wins."""
    losses = []
    for train, held in problem.splits:
        if problem.classes and len(np.unique(problem.y[train])) < 2:
            continue
        y, weights = problem.y[held], problem.weights[held]
        found = settings(problem.part(train), problem.X[held], None)
        losses.append(
            [weights @ (p != y if problem.classes else ((p - y) ** 2).sum(1)) for p in found]
        )
    return np.sum(losses, axis=0) if losses else [1, 1, 0]


def _chosen(values: Any, only: int | None) -> list[Any]:
    return list(values) if only is None else [list(values)[only]]


def _scores(problem: Problem) -> NDArray:
    return np.eye(problem.classes)[problem.y] if problem.classes else problem.y


def _decide(problem: Problem, scores: NDArray) -> NDArray:
    return scores.argmax(axis=1) if problem.classes else scores


def _favour(problem: Problem, chances: NDArray) -> NDArray:
    """Applies class weights to the chances from a model that takes none."""
    totals = np.bincount(problem.y, problem.weights) / np.maximum(np.bincount(problem.y), 1)
    return (chances * totals).argmax(axis=1)


def _per_target(problem: Problem, X: Any, model: Any, table: Any) -> NDArray:
    fit = partial(model.fit, table, sample_weight=problem.weights)
    if problem.classes:
        return fit(problem.y).predict(X)
    return np.column_stack([fit(column).predict(X) for column in problem.y.T])


def _rotated(problem: Problem, X: Any) -> tuple[Any, Any]:
    """Returns wide rows in a basis of their span, which leaves an L2-penalised fit unchanged."""
    if sparse.issparse(X) or problem.X.shape[1] <= 2 * len(problem.y):
        return problem.X, X
    squares, vectors = np.linalg.eigh(problem.X @ problem.X.T)
    kept = squares >= 1e-12 * squares[-1]
    sizes = np.sqrt(np.maximum(squares[kept], 1e-300))
    return vectors[:, kept] * sizes, X @ problem.X.T @ vectors[:, kept] / sizes


def _ridge(problem: Problem, X: Any, only: int | None) -> Predictions:
    table, X = _rotated(problem, X)
    for alpha in _chosen(problem.X.shape[1] * np.logspace(2, -7, 10), only):
        model = linear_model.Ridge(alpha).fit(table, _scores(problem), problem.weights)
        yield _decide(problem, model.predict(X).reshape(X.shape[0], -1))


def _logistic(problem: Problem, X: Any, only: int | None) -> Predictions:
    table, X = _rotated(problem, X)
    model = linear_model.LogisticRegression(max_iter=500, warm_start=True)
    for inverse in _chosen(np.logspace(-3, 2, 6), only):
        yield _per_target(problem, X, model.set_params(C=inverse), table)


def _lasso(problem: Problem, X: Any, only: int | None) -> Predictions:
    """Least squares with an L1 penalty, on each target or on each class against the rest."""
    scores = _scores(problem)
    scores = scores[:, 1:] if problem.classes == 2 else scores
    largest = np.abs(problem.X.T @ (scores - scores.mean(axis=0))).max() / len(scores) + 1e-12
    table = sparse.csc_matrix(problem.X) if sparse.issparse(X) else np.asfortranarray(problem.X)
    tall = not sparse.issparse(X) and len(scores) > table.shape[1]
    model = linear_model.Lasso(max_iter=500, tol=1e-3, warm_start=True, precompute=tall)
    for number, alpha in enumerate(largest * np.logspace(-0.25, -3, 8)):
        # A fit that is no longer sparse converges slowly, and ridge covers that ground.
        if not number or np.count_nonzero(model.coef_) < scores.size / 2:
            model.set_params(alpha=alpha).fit(table, scores, problem.weights)
        if only in (None, number):
            predicted = model.predict(X).reshape(X.shape[0], -1)
            yield _decide(
                problem, np.c_[1 - predicted, predicted] if problem.classes == 2 else predicted
            )


def _pls(problem: Problem, X: Any, only: int | None) -> Predictions:
    (table, X), scores = _rotated(problem, X), _scores(problem)
    limit = max(_MAX_PLS_COMPONENTS, 2 * problem.classes)
    components, loadings = np.zeros((X.shape[0], 0)), np.zeros((scores.shape[1], 0))
    if rank := min(limit, np.linalg.matrix_rank(table[: 2 * limit] - table[0])):
        model = PLSRegression(rank, scale=False, max_iter=50).fit(table, scores)
        components, loadings = np.nan_to_num(model.transform(X)), model.y_loadings_
    # Each component adds its own term, so one fit gives every smaller model too.
    for count in _chosen(range(1, limit + 1), only):
        predicted = components[:, :count] @ loadings[:, :count].T + scores.mean(axis=0)
        yield _favour(problem, predicted) if problem.classes else predicted


def _svm(problem: Problem, X: Any, only: int | None) -> Predictions:
    own, new = (euclidean_distances(rows, problem.X, squared=True) for rows in (problem.X, X))
    grid = [(g, c) for c in (1, 10, 100, 1_000) for g in (2, 0.5, 0.1)]
    for gamma, inverse in _chosen(grid[: 9 if problem.classes else None], only):
        model = (svm.SVC if problem.classes else svm.SVR)(kernel="precomputed", C=inverse)
        rate = -gamma / (own.mean() or 1)
        yield _per_target(
            problem, np.exp(rate * new), model, np.exp(table := rate * own, out=table)
        )


def _trees(problem: Problem, X: Any, only: int | None) -> Predictions:
    if problem.classes:
        model = ensemble.ExtraTreesClassifier(300, random_state=problem.seed)
        chances = np.zeros((X.shape[0], problem.classes))
        chances[:, np.unique(problem.y)] = model.fit(problem.X, problem.y).predict_proba(X)
        yield _favour(problem, chances)
    else:
        model = ensemble.ExtraTreesRegressor(100, max_features=0.3, random_state=problem.seed)
        yield _per_target(problem, X, model, problem.X)


def _dense_net(problem: Problem, X: Any, only: int | None) -> Predictions:
    table, X = (rows.astype(np.float32) for rows in _rotated(problem, X))
    options = {"hidden_layer_sizes": (256,), "alpha": 0.1, "random_state": problem.seed}
    # Adam's steps suit inputs whose squares sum to some hundreds.
    unit = np.float32(max(1, problem.X.shape[1] / 256) ** 0.5)
    if problem.classes:
        model = neural_network.MLPClassifier(**options).fit(table / unit, problem.y)
        chances = np.zeros((X.shape[0], problem.classes))
        chances[:, model.classes_] = model.predict_proba(X / unit)
        yield _favour(problem, chances)
    else:
        model = neural_network.MLPRegressor(**options).fit(table / unit, problem.y)
        yield model.predict(X / unit).reshape(X.shape[0], -1)


_BASELINES: dict[str, tuple[Callable[..., Predictions], bool]] = {
    "dense net": (_dense_net, False),
    "ridge": (_ridge, True),
    "logistic": (_logistic, True),
    "lasso": (_lasso, True),
    "PLS": (_pls, True),
    "SVM": (_svm, True),
    "trees": (_trees, False),
}
"""Each yields predictions at all its settings, from the simplest, or at `only` one of them."""
