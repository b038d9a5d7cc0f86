"""The estimators on public archives, beside published figures. Flat rows are given a `Line`."""

import argparse
import time
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import keras_geo as kg
from benchmarks import timing

# The RMSE of the best published model, where the split is known or thought to be the same.
SPECTRA = {"tecator": 0.36, "beer": 0.152, "corn_oil": 0.023, "corn_starch": 0.064}
SSVEP = {"Filter-bank covariances": 70.9}


def official(data):
    return [(np.flatnonzero(~data["test"]), np.flatnonzero(data["test"]))]


def by_fold(data):
    return [
        (np.flatnonzero(data["fold"] != k), np.flatnonzero(data["fold"] == k)) for k in range(5)
    ]


def within_people(data):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    people = (np.flatnonzero(data["groups"] == person) for person in np.unique(data["groups"]))
    return [(own[a], own[b]) for own in people for a, b in folds.split(own, data["y"][own])]


def sets(folder, kind):
    """Yields each set's file, the way to split it, and the published figures."""
    if kind in ("series", "multichannel"):
        for name, row in pd.read_csv(folder / kind / "published.csv", index_col=0).iterrows():
            yield folder / kind / f"{name}.npz", official, dict(100 * row)
    elif kind == "spectra":
        for path in sorted(folder.glob("spectra/*.npz")):
            yield path, official, {"Best published": SPECTRA.get(path.stem, np.nan)}
    else:
        yield folder / "ssvep.npz", within_people, SSVEP
        yield folder / "eeg_alcohol.npz", by_fold, dict.fromkeys(SSVEP, np.nan)


def run(data, splits, seed):
    """Returns the accuracy in per cent or the RMSE, and the mean seconds of a fit."""
    X, y, predicted, seconds = data["X"].astype("float32"), data["y"], [], 0.0
    for train, test in splits:
        keras.backend.clear_session()
        groups = data["groups"][train] if "fold" in data and "groups" in data else None
        estimator = (kg.GeoClassifier if y.dtype.kind == "i" else kg.GeoRegressor)(
            kg.Line(X.shape[1]) if X.ndim == 2 else "auto", random_state=seed
        )
        began = time.perf_counter()
        estimator.fit(X[train], y[train], groups=groups)
        seconds += (time.perf_counter() - began) / len(splits)
        predicted.append(estimator.predict(X[test]))
    errors = np.concatenate(predicted) - y[np.concatenate([test for _, test in splits])]
    figure = 100 * np.mean(errors == 0) if y.dtype.kind == "i" else np.sqrt(np.mean(errors**2))
    return figure, seconds


def rows(cases, seeds, *, averaged):
    found = []
    for path, split, published in cases:
        data = dict(np.load(path))
        figure, seconds = np.mean([run(data, split(data), seed) for seed in seeds], axis=0)
        found.append([figure, *published.values(), seconds])
        yield path.stem, *(f"{value:.4g}" for value in found[-1])
    if averaged:
        yield "Mean", *(f"{value:.4g}" for value in np.mean(found, axis=0))


def main():
    kinds = ["series", "multichannel", "eeg", "spectra"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of .npz files")
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--sets", nargs="+", help="only the sets with these names")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    timing.print_machine()
    for kind in arguments.kinds:
        cases = [
            c for c in sets(arguments.data, kind) if c[0].stem in (arguments.sets or [c[0].stem])
        ]
        if cases:
            header = (kind.capitalize(), "keras_geo", *cases[0][2], "Seconds a fit")
            timing.print_table(header, rows(cases, arguments.seeds, averaged=kind in kinds[:2]))


if __name__ == "__main__":
    main()
