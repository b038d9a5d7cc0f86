"""What the claims have in common: their data, equal tuning, seeds and spreads."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from benchmarks import timing

SEEDS = (0, 1, 2)
RATES = (1e-4, 1e-3, 3e-3, 1e-2)


class Rows(NamedTuple):
    X: Any
    y: Any
    weights: Any = None

    def take(self, rows):
        return Rows(*(None if part is None else part[rows] for part in self))


class Run(NamedTuple):
    model: keras.Model
    rate: float
    seconds: float
    loss: float


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of .npz files")
    folder = parser.parse_args().data
    timing.print_machine()
    return folder


def load(folder, name):
    """Returns a data set's official training rows and test rows, or else those of its fold 0."""
    data = np.load(folder / f"{name}.npz")
    test = data["test"] if "test" in data else data["fold"] == 0
    rows = Rows(data["X"].astype("float32"), data["y"])
    return rows.take(~test), rows.take(test)


def hold_out(rows, share=0.2):
    """Splits training rows at random into rows to fit on and rows to choose on."""
    order = np.random.default_rng(0).permutation(len(rows.y))
    count = round(share * len(order))
    return rows.take(order[count:]), rows.take(order[:count])


def start(make, seed, rate):
    """Returns `make()`, with its weights and its shuffling seeded, set to learn at `rate`."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    model = make()
    model.optimizer.learning_rate = rate
    return model


def tuned_runs(make, train, validation, *, epochs, batch=32, decay=False):
    """Returns a trained `Run` per seed.

    The first seed chooses the rate, and each seed its epoch, by the loss on `validation`.
    With `decay`, the rate falls to zero along a cosine and every epoch is run.
    """

    def fit(seed, rate):
        model = start(make, seed, rate)
        callbacks = []
        if decay:
            cosine = keras.optimizers.schedules.CosineDecay(rate, epochs)
            callbacks.append(keras.callbacks.LearningRateScheduler(lambda e, _: float(cosine(e))))
        stop = keras.callbacks.EarlyStopping(
            patience=epochs if decay else max(3, epochs // 5), restore_best_weights=True
        )
        seconds = timing.seconds(
            model.fit,
            train.X,
            train.y,
            sample_weight=train.weights,
            validation_data=tuple(validation),
            batch_size=batch,
            epochs=epochs,
            callbacks=[*callbacks, stop],
            verbose=0,
        )
        return Run(model, rate, seconds, stop.best)

    best = min((fit(SEEDS[0], rate) for rate in RATES), key=lambda run: run.loss)
    return [best, *(fit(seed, best.rate) for seed in SEEDS[1:])]


def dense_network(X, widths, num_classes):
    model = keras.Sequential(
        [
            keras.Input(X.shape[1:]),
            *(keras.layers.Dense(width, activation="relu") for width in widths),
            keras.layers.Dense(num_classes, activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy")
    return model


def error(model, rows):
    """The share of wrong labels, in per cent."""
    return 100 * np.mean(model.predict(rows.X, batch_size=250, verbose=0).argmax(axis=1) != rows.y)


def spread(values, digits=1):
    """Formats the mean, with the least and the greatest."""
    return "{1:.{0}f} ({2:.{0}f} to {3:.{0}f})".format(
        digits, np.mean(values), *np.sort(values)[[0, -1]]
    )
