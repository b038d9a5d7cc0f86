"""The time and the accuracy of `GeoClassifier` on series, beside aeon's ROCKET classifiers."""

import argparse
import statistics
from pathlib import Path

import joblib
import keras
import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier

import keras_geo as kg
from benchmarks import timing
from benchmarks.tables import series

OURS, MINI, HYDRA = "keras_geo", "MiniRocket", "MultiRocket-Hydra"
MAKERS = {
    OURS: lambda length: kg.GeoClassifier(kg.Line(length), random_state=0),
    MINI: lambda _: MiniRocketClassifier(random_state=0, n_jobs=joblib.cpu_count()),
    HYDRA: lambda _: MultiRocketHydraClassifier(random_state=0, n_jobs=joblib.cpu_count()),
}


def measure(make, X, y, test):
    """Returns the accuracy in per cent, and the seconds of a fit and of two predictions."""
    keras.backend.clear_session()
    model, predicted = make(X.shape[1]), []
    seconds = [timing.seconds(model.fit, X[~test], y[~test])]
    seconds += [timing.seconds(lambda: predicted.append(model.predict(X[test]))) for _ in range(2)]
    return 100 * np.mean(predicted[0] == y[test]), *seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of .npz files")
    parser.add_argument("--sets", nargs="+", help="by default every other one, in order of name")
    arguments = parser.parse_args()
    timing.print_machine()
    for make in MAKERS.values():  # Numba compiles at a first call, which is not counted.
        measure(make, *series(40, 64), np.arange(40) >= 20)
    results = {name: [] for name in MAKERS}
    folder = arguments.data / "series"
    for stem in arguments.sets or sorted(path.stem for path in folder.glob("*.npz"))[1::2]:
        data = np.load(folder / f"{stem}.npz")
        for name, make in MAKERS.items():
            found = measure(make, data["X"].astype("float32"), data["y"], data["test"])
            results[name].append(found)
            print(stem, name, *(f"{value:.2f}" for value in found), flush=True)

    def row(name):
        own, ours = np.array(results[name]), np.array(results[OURS])
        ratios = [*(own / ours).T[1:], own[:, 1:3].sum(1) / ours[:, 1:3].sum(1)]
        totals = [*own.sum(0)[1:], own[:, 1:3].sum()]
        cells = zip(totals, map(statistics.geometric_mean, ratios), strict=True)
        return name, f"{own[:, 0].mean():.1f}", *(f"{s:.0f} ({ratio:.2f}x)" for s, ratio in cells)

    header = ["Model", "Accuracy, %", "fit, s", "predict, s", "predict again, s", "fit and predict"]
    timing.print_table(header, map(row, MAKERS))


if __name__ == "__main__":
    main()
