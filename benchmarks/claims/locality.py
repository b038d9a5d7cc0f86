"""Does locality beat full connection? Weights, time and error on a made-up 10,000-point series."""

from functools import partial

import numpy as np

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import study

POINTS, CLASSES, WINDOW, WINDOWS_PER_CLASS = 10_000, 4, 100, 10


def series(count, seed):
    """Unit white noise, with a tone of random phase in each of the class's own ten windows."""
    places = np.random.default_rng(0).permutation(POINTS // WINDOW)
    windows = places[: CLASSES * WINDOWS_PER_CLASS].reshape(CLASSES, -1)
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(count, POINTS // WINDOW, WINDOW)), rng.integers(CLASSES, size=count)
    phases = rng.uniform(0, 2 * np.pi, (count, WINDOWS_PER_CLASS, 1))
    X[np.arange(count)[:, None], windows[y]] += np.sin(2 * np.pi * np.arange(WINDOW) / 12 + phases)
    return study.Rows(X.reshape(count, POINTS).astype("float32"), y)


def main():
    timing.print_machine()
    train, validation, test = series(1_000, 1), series(250, 2), series(1_000, 3)
    local = partial(
        kg.build_model, kg.Line(POINTS), 4, num_classes=CLASSES, pool_size=4, blocks="plain"
    )
    networks = {
        "Dense, 1,024 and 256 units": partial(study.dense_network, train.X, (1024, 256), CLASSES),
        "local, unshared, 2 channels": partial(local, channels=2, share_weights=False),
        "local, shared, 4 channels": partial(local, channels=4),
    }
    table = []
    for name, make in networks.items():
        runs = study.tuned_runs(make, train, validation, epochs=15)
        paces = study.spread([run.seconds / len(run.model.history.epoch) for run in runs])
        errors = study.spread([study.error(run.model, test) for run in runs])
        table.append([name, runs[0].rate, f"{runs[0].model.count_params():,}", paces, errors])
    timing.print_table(["Network", "Rate", "Weights", "Seconds an epoch", "Error, %"], table)


if __name__ == "__main__":
    main()
