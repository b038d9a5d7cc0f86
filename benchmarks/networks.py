"""`build_model` and a plain `fit`, with the defaults, beside published or tuned rivals."""

import argparse
import time
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal, stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import stations
from keras_geo._data import inner_splits
from keras_geo.evaluate._baselines import Problem, predict_baselines

TABLES = ("tox171", "prostate_ge", "arcene", "isolet", "pcmac")


class Job(NamedTuple):
    """One fit. `rival` is the figure to beat on the same test rows."""

    geometry: Any
    X: np.ndarray
    y: np.ndarray
    test: np.ndarray
    rival: float


def read(path):
    data = dict(np.load(path))
    return data, data["X"].astype("float32"), data["y"]


def published(folder, column):
    for name, accuracy in pd.read_csv(folder / "published.csv", index_col=0)[column].items():
        data, X, y = read(folder / f"{name}.npz")
        line = kg.Line(X.shape[-1])
        geometry = line if X.ndim == 2 else kg.Channels(X.shape[1]) * line
        yield name, lambda: [Job(geometry, X, y, data["test"], 100 * accuracy)]  # noqa: B023


def spectra(folder):
    def jobs(path):
        data, X, y = read(path)
        test = data["test"]
        steps = [
            None,
            lambda X: stats.zscore(X, axis=1),
            lambda X: signal.savgol_filter(X, 11, 2, deriv=1),
            lambda X: signal.savgol_filter(X, 15, 2, deriv=2),
        ]
        pls = GridSearchCV(
            Pipeline([("step", FunctionTransformer()), ("pls", PLSRegression(scale=False))]),
            {"step__func": steps, "pls__n_components": range(1, 26)},
            scoring="neg_mean_squared_error",
            cv=KFold(5, shuffle=True, random_state=0),
        ).fit(X[~test].astype(float), y[~test])
        return [Job(kg.Line(X.shape[1]), X, y, test, rmse(pls.predict(X[test]), y[test]))]

    for path in [*sorted(folder.glob("spectra/*.npz")), folder / "nirsoil.npz"]:
        yield path.stem, lambda path=path: jobs(path)


def tables(folder):
    def jobs(name):
        data, X, y = read(folder / f"{name}.npz")
        for test in (data["fold"] == fold for fold in range(5)):
            splits = inner_splits(y[~test], np.random.default_rng(0), most=5)
            baselines = predict_baselines(Problem(X[~test], y[~test], False, splits, 0), X[test])
            ridge = next(found for model, found in baselines if model == "ridge")
            yield Job(kg.from_mapper(X[~test]), X, y, test, 100 * np.mean(ridge != y[test]))

    return [(name, lambda name=name: list(jobs(name))) for name in TABLES]


def images(folder):
    def jobs(name):
        data, X, y = read(folder / f"{name}.npz")
        return [Job(kg.Grid(*X.shape[1:]), X, y, data["test"], np.nan)]

    return [(name, lambda name=name: jobs(name)) for name in ("mnist15k", "usps")]


def forecasts(folder):
    def jobs(name):
        data = np.load(folder / f"{name}.npz")
        readings = data["X"].astype(float)
        if name == "molene":
            geometry, first = (
                kg.Sphere(lat=data["coords"][:, 0], lon=data["coords"][:, 1]),
                stations.SPLITS[1],
            )
            train, test = (
                stations.forecasting(readings[:first], 0),
                stations.forecasting(readings[first:], first),
            )
        else:
            geometry = kg.Graph(data["adjacency"])
            windows = (
                sliding_window_view(readings[r], 15, 0) for r in (~data["test"], data["test"])
            )
            train, test = (stations.study.Rows(w[..., :12], w[..., 12:]) for w in windows)
        X, y = (
            np.concatenate(parts, dtype="float32")
            for parts in zip(train[:2], test[:2], strict=True)
        )
        return [
            Job(
                geometry, X, y, np.arange(len(y)) >= len(train.y), best_ridge(geometry, train, test)
            )
        ]

    return [(name, lambda name=name: jobs(name)) for name in ("molene", "los_loop")]


def best_ridge(geometry, train, test):
    """The least test RMSE of a ridge per place: on its own past, its neighbours' or everyone's.

    Each one's penalty is chosen on the last fifth of the training rows.
    """
    near, cut = geometry.neighbors().to_scipy().toarray() > 0, len(train.y) * 4 // 5

    def error(alpha, reads, train, test):
        if not reads.all():
            return stations.ridge(alpha, reads, train, test)
        X, y, new = (rows.reshape(len(rows), -1) for rows in (train.X, train.y, test.X))
        return rmse(Ridge(alpha).fit(X, y).predict(new), test.y)

    errors, inner = [], (train.take(slice(cut)), train.take(slice(cut, None)))
    for reads in (np.eye(len(near), dtype=bool), near, near | True):
        alpha = min(stations.ALPHAS, key=lambda alpha: error(alpha, reads, *inner))
        errors.append(error(alpha, reads, train, test))
    return min(errors)


class Kind(NamedTuple):
    sets: Any
    depth: int
    epochs: int
    adapts: bool
    columns: tuple[str, str]


KINDS = {
    "series": Kind(
        lambda f: published(f / "series", "InceptionTime"),
        4,
        100,
        False,
        ("Accuracy, %", "InceptionTime"),
    ),
    "multichannel": Kind(
        lambda f: published(f / "multichannel", "HIVE-COTE 2"),
        4,
        100,
        False,
        ("Accuracy, %", "HIVE-COTE 2"),
    ),
    "spectra": Kind(spectra, 3, 100, True, ("RMSE", "PLS")),
    "tables": Kind(tables, 2, 10, True, ("Error, %", "Ridge")),
    "images": Kind(images, 3, 15, False, ("Error, %", "")),
    "forecasts": Kind(forecasts, 2, 20, True, ("RMSE", "Best ridge")),
}


def rmse(predicted, y):
    return np.sqrt(np.mean((predicted.reshape(y.shape) - y) ** 2))


def run(kind, job, seed):
    """Returns the figure on the test rows, and the seconds of building and fitting."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    X, y, options = job.X[~job.test], job.y[~job.test], {}
    if X.shape[1:] != job.geometry.input_shape:
        options["input_channels"] = X.shape[-1]
    if y.dtype.kind == "i":
        options["num_classes"] = job.y.max() + 1
    if y.ndim > 1:
        options.update(head="per_feature", num_outputs=y.shape[2])
    began = time.perf_counter()
    model = kg.build_model(
        job.geometry, kind.depth, adapt_to=(X, y) if kind.adapts else None, **options
    )
    model.fit(X, y, epochs=kind.epochs, verbose=0)
    seconds = time.perf_counter() - began
    predicted, truth = model.predict(job.X[job.test], 128, verbose=0), job.y[job.test]
    if "num_classes" not in options:
        return rmse(predicted, truth), seconds
    error = 100 * np.mean(predicted.argmax(axis=1) != truth)
    return 100 - error if kind.columns[0].startswith("Accuracy") else error, seconds


def rows(kind, arguments):
    found = []
    for name, make in kind.sets(arguments.data):
        if name in (arguments.sets or [name]):
            jobs = make()
            runs = [run(kind, job, seed) for job in jobs for seed in arguments.seeds]
            figure, seconds = np.mean(runs, axis=0)
            found.append((figure, np.mean([job.rival for job in jobs]), seconds))
            yield name, *(f"{value:.4g}" for value in found[-1][:2]), f"{seconds:.0f}"
    if found and kind.columns[0] == "RMSE":
        yield "Ratio, geometric mean", f"{stats.gmean([a / b for a, b, _ in found]):.3f}", 1, ""
    elif found:
        yield "Mean", *(f"{value:.4g}" for value in np.mean(found, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of .npz files")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--sets", nargs="+", help="only the sets with these names")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    timing.print_machine()
    for name in arguments.kinds:
        header = (name.capitalize(), *KINDS[name].columns, "Seconds a fit")
        timing.print_table(header, rows(KINDS[name], arguments))


if __name__ == "__main__":
    main()
