"""Takes tox171 and osuleaf through geometry, build, fit, export and serve."""

import tempfile
import time

import keras
import numpy as np
import tensorflow as tf

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import study

JOBS = {
    "tox171": (kg.from_mapper, 2, 30),
    "osuleaf": (lambda X: kg.Circle(X.shape[1]), 5, 100),
}


def run(train, test, make_geometry, depth, epochs):
    """Returns the served model's error, its greatest difference from `predict`, and the seconds."""
    began, classes = time.perf_counter(), train.y.max() + 1
    model = kg.build_model(make_geometry(train.X), depth, num_classes=classes, adapt_to=train.X)
    model.fit(train.X, train.y, epochs=epochs, verbose=0)
    with tempfile.TemporaryDirectory() as folder:
        saved = tf.saved_model.load(kg.export(model, folder))
        served = saved.signatures["serving_default"](features=test.X)["probabilities"].numpy()
    seconds = time.perf_counter() - began
    difference = np.abs(served - model.predict(test.X, verbose=0)).max()
    return 100 * np.mean(served.argmax(axis=1) != test.y), difference, seconds


def main():
    folder, table = study.data_folder(__doc__), []
    for name, job in JOBS.items():
        results = []
        for seed in study.SEEDS:
            keras.utils.set_random_seed(seed)
            results.append(run(*study.load(folder, name), *job))
        errors, differences, seconds = np.transpose(results)
        table.append(
            [name, study.spread(errors), f"{differences.max():.0e}", study.spread(seconds, 0)]
        )
    timing.print_table(["Data", "Error, %", "Served less `predict`", "Seconds"], table)


if __name__ == "__main__":
    main()
