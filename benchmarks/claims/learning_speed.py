"""Do circle features speed up learning? Steps of 64 rows to 94% on mnist15k."""

import time

import keras
import numpy as np

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import study

TARGET_ERROR = 6.0
CHECK_EVERY = 2
MAX_STEPS = 400


def race(seed, train, test, **options):
    """Returns the steps to the target, and the seconds of building and of those steps."""
    keras.backend.clear_session()
    began, rng = time.perf_counter(), np.random.default_rng(seed)
    model = kg.build_model("grid(28, 28)", 3, num_classes=10, seed=seed, **options)
    seconds = time.perf_counter() - began
    order = np.concatenate([rng.permutation(len(train.y)) for _ in range(8)])
    for step in range(MAX_STEPS):
        if step % CHECK_EVERY == 0 and study.error(model, test) <= TARGET_ERROR:
            return step, seconds
        batch = train.take(order[64 * step : 64 * (step + 1)])
        seconds += timing.seconds(model.train_on_batch, batch.X, batch.y)
    return np.inf, np.inf


def main():
    train, test = study.load(study.data_folder(__doc__), "mnist15k")
    train, test = (rows._replace(X=rows.X / 255) for rows in (train, test.take(slice(0, None, 5))))
    table = []
    for name, adapt_to in (("None", None), ("`X`", train.X), ("`(X, y)`", train[:2])):
        table.append([name])
        for filters in (None, kg.Circle(16)):
            runs = [race(s, train, test, filters=filters, adapt_to=adapt_to) for s in study.SEEDS]
            steps, seconds = np.transpose(runs)
            table[-1] += [study.spread(steps, 0), study.spread(seconds)]
    header = ["`adapt_to`", "Steps, no filters", "Seconds", "Steps, `Circle(16)`", "Seconds"]
    timing.print_table(header, table)


if __name__ == "__main__":
    main()
