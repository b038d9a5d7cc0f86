"""The time and the error of `GeoClassifier`, beside ridge's and MiniRocket's."""

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import study

GEOMETRIES = {"tox171": "auto", "osuleaf": "circle(427)"}
SEEDS = 3


def rows(folder, name):
    data = dict(np.load(folder / f"{name}.npz"))
    X, y = data["X"].astype("float32"), data["y"]
    tests = [data["test"]] if "test" in data else [data["fold"] == k for k in range(5)]
    makers = {
        "keras_geo": lambda seed: kg.GeoClassifier(GEOMETRIES[name], random_state=seed),
        "ridge": lambda _: make_pipeline(
            StandardScaler(), RidgeClassifierCV(np.logspace(-2, 6, 9))
        ),
        "MiniRocket": lambda seed: MiniRocketClassifier(random_state=seed, n_jobs=-1),
    }
    for model, make in makers.items():
        fits, predictions, errors = [], [], np.zeros(SEEDS)
        for seed in range(SEEDS):
            for test in tests:
                estimator = make(seed)
                fits.append(timing.seconds(estimator.fit, X[~test], y[~test]))
                errors[seed] += 100 * np.sum(estimator.predict(X[test]) != y[test]) / np.sum(tests)
            predictions.append(timing.seconds(estimator.predict, X[test]))
        times = (fits[0], np.median(fits[1:]), np.median(predictions))
        yield [name, model, study.spread(errors), *(f"{seconds:.2f}" for seconds in times)]


def main():
    folder = study.data_folder(__doc__)
    header = ["Data", "Model", "Error, %", "First fit, s", "Later fits, s", "predict, s"]
    timing.print_table(header, (row for name in GEOMETRIES for row in rows(folder, name)))


if __name__ == "__main__":
    main()
