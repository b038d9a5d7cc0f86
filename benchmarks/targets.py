"""The estimators' defaults against tuned baselines, and where their gain comes from."""

import argparse
import time
from pathlib import Path

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.regression.convolution_based import MiniRocketRegressor
from scipy import signal

import keras_geo as kg
from benchmarks import timing
from keras_geo._data import inner_splits
from keras_geo.evaluate._baselines import Problem, predict_baselines
from keras_geo.evaluate._scoring import Scorer

CASES = {
    "osuleaf": lambda data: kg.Circle(427),
    "mnist15k": lambda data: kg.Grid(28, 28),
    "usps": lambda data: kg.Grid(16, 16),
    "nirsoil": lambda data: kg.Line(700),
    "eeg_alcohol": lambda data: kg.Points(data["coords"]) * kg.Line(256),
    **dict.fromkeys(
        (
            "osuleaf-permuted",
            "mnist15k-permuted",
            "tox171",
            "prostate_ge",
            "arcene",
            "isolet",
            "pcmac",
        ),
        lambda data: "auto",
    ),
}
HEADER = (
    "Data",
    "Error",
    "95% interval",
    "Seconds a fit",
    "Geometric paths alone",
    "Shuffled columns",
    "Ridge",
    "Best baseline",
)


def shuffle(X, seed):
    flat = X.reshape(len(X), -1)
    return flat[:, np.random.default_rng(seed).permutation(flat.shape[1])]


def fold(X, y, groups, given, train, test, parts):
    """Returns each model's predictions for the test rows, and the seconds of the main fit."""
    geometry, kind = given, kg.GeoClassifier if y.ndim == 1 else kg.GeoRegressor
    groups = None if groups is None else groups[train]

    def predict(estimator, table):
        return estimator.predict(table[test]).reshape(-1, *y.shape[1:])

    def fit(table, **options):
        return kind(geometry, random_state=0, **options).fit(table[train], y[train], groups=groups)

    start = time.perf_counter()
    estimator = fit(X)
    seconds, geometry = time.perf_counter() - start, estimator.geometry_
    found = {"all": predict(estimator, X)}
    if "ablations" in parts:
        found["geometric"] = predict(fit(X, paths="geometric"), X)
        found["shuffled"] = predict(fit(shuffle(X, 1)), shuffle(X, 1))
    if "baselines" in parts:
        tables = {"": X.reshape(len(X), -1)}
        if isinstance(geometry, kg.Line):
            tables[" on derivatives"] = signal.savgol_filter(X, 11, 2, deriv=1)
        strata = y[train].reshape(len(train), -1)[:, 0]
        splits = inner_splits(strata, np.random.default_rng(0), groups=groups, most=5)
        for suffix, table in tables.items():
            problem = Problem(table[train], y[train], False, splits, 0)
            found.update((name + suffix, p) for name, p in predict_baselines(problem, table[test]))
        if given != "auto" and not isinstance(given, kg.Grid):
            rocket = (MiniRocketClassifier if y.ndim == 1 else MiniRocketRegressor)(random_state=0)
            series = X.reshape(len(X), -1, X.shape[-1])
            found["MiniRocket"] = predict(rocket.fit(series[train], y[train].ravel()), series)
    return found, seconds


def row(folder, case, parts):
    data = dict(np.load(folder / f"{case.removesuffix('-permuted')}.npz"))
    X, y, groups = data["X"].astype("float32"), data["y"], data.get("groups")
    X = shuffle(X, 0) if case.endswith("-permuted") else X
    y = y[:, None].astype(float) if y.dtype.kind == "f" else y
    tests = [data["test"]] if "test" in data else [data["fold"] == k for k in range(5)]
    splits = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    folds, seconds = zip(
        *(fold(X, y, groups, CASES[case](data), *split, parts) for split in splits), strict=True
    )
    scorer = Scorer(y, splits, groups, balanced=False)
    errors = {name: scorer.error(np.concatenate([f[name] for f in folds])) for name in folds[0]}
    text = {name: f"{error.value:.{1 if y.ndim == 1 else 3}f}" for name, error in errors.items()}
    rivals = set(errors) - {"all", "geometric", "shuffled"}
    best = min(sorted(rivals), key=lambda name: errors[name].value, default=None)
    return (
        case.replace("-", ", columns "),
        text["all"],
        f"{errors['all'].low:.2g} to {errors['all'].high:.2g}",
        f"{np.mean(seconds):.0f}",
        *(text.get(name, "") for name in ("geometric", "shuffled", "ridge")),
        f"{text[best]} ({best})" if best else "",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of .npz files")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parts = ["ablations", "baselines"]
    parser.add_argument("--parts", nargs="*", choices=parts, default=parts)
    arguments = parser.parse_args()
    timing.print_machine()
    rows = (row(arguments.data, case, arguments.parts) for case in arguments.cases)
    timing.print_table(HEADER, rows)


if __name__ == "__main__":
    main()
