"""Do circle features speed up learning? Steps of 64 rows to 94% on mnist15k."""

import time
from functools import partial

import numpy as np

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import study

TARGET_ERROR = 6.0
CHECK_EVERY = 5
MAX_STEPS = 400
DEFAULT_RATE = 1e-3
RATES = (DEFAULT_RATE, 3e-3, 1e-2)
NETWORKS = {
    "no filters": {},
    "`filters=Circle(16)`": {"filters": kg.Circle(16)},
    "no filters, `linear_path=True`": {"linear_path": True},
    "`filters=Circle(16)`, `linear_path=False`": {"filters": kg.Circle(16), "linear_path": False},
}


def race(make, seed, rate, train, test):
    """Returns the steps to the target, and their seconds, tracing included and scoring not."""
    model, rng, seconds = study.start(make, seed, rate), np.random.default_rng(seed), 0.0
    order = np.concatenate([rng.permutation(len(train.y)) for _ in range(8)])
    for step in range(1, MAX_STEPS + 1):
        batch = train.take(order[64 * (step - 1) : 64 * step])
        began = time.perf_counter()
        model.train_on_batch(batch.X, batch.y)
        seconds += time.perf_counter() - began
        if step % CHECK_EVERY == 0 and study.error(model, test) <= TARGET_ERROR:
            return step, seconds
    return np.inf, np.inf


def main():
    train, test = study.load(study.data_folder(__doc__), "mnist15k")
    inner = study.hold_out(train)
    table = []
    for name, options in NETWORKS.items():
        make = partial(
            kg.build_model, "grid(28, 28)", 3, num_classes=10, adapt_to=train.X, **options
        )
        tuned = min(RATES, key=lambda r: sum(race(make, s, r, *inner)[0] for s in study.SEEDS))
        cells = {}
        for rate in {DEFAULT_RATE, tuned}:
            steps, seconds = zip(
                *(race(make, s, rate, train, test) for s in study.SEEDS), strict=True
            )
            cells[rate] = [study.spread(steps, 0), study.spread(seconds)]
        table.append([name, *cells[DEFAULT_RATE], tuned, *cells[tuned]])
    header = ["Network", "Steps, default rate", "Seconds", "Tuned rate", "Steps", "Seconds"]
    timing.print_table(header, table)


if __name__ == "__main__":
    main()
