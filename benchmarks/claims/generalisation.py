"""Do fixed filters generalise better? Train on mnist15k; test on usps and on noisy images."""

from functools import partial

import numpy as np
from scipy import ndimage

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import study

FILTERS = {"none": None, "`Circle(16)`": kg.Circle(16), "`KleinBottle(4, 4)`": kg.KleinBottle(4, 4)}


def like_mnist(usps):
    """Scales 16 x 16 images from -1 to 1 to MNIST's 20 x 20 box, frame and grey levels."""
    boxes = ndimage.zoom((usps.X + 1) * 127.5, (1, 1.25, 1.25), order=1)
    return study.Rows(np.pad(boxes, ((0, 0), (4, 4), (4, 4))), usps.y)


def noisy(rows, share):
    noise = np.random.default_rng(0).normal(0, 255 * share, rows.X.shape)
    return study.Rows((rows.X + noise).astype("float32"), rows.y)


def main():
    folder = study.data_folder(__doc__)
    train, test = study.load(folder, "mnist15k")
    tests = {
        "mnist15k": test,
        "usps": like_mnist(study.load(folder, "usps")[1]),
        "noise 0.15": noisy(test, 0.15),
        "noise 0.3": noisy(test, 0.3),
    }
    table = []
    for name, filters in FILTERS.items():
        make = partial(
            kg.build_model,
            "grid(28, 28)",
            3,
            blocks="plain",
            num_classes=10,
            filters=filters,
            adapt_to=train.X,
        )
        runs = study.tuned_runs(make, *study.hold_out(train), epochs=12, batch=64)
        errors = [[study.error(run.model, rows) for rows in tests.values()] for run in runs]
        table.append([name, runs[0].rate, *map(study.spread, np.transpose(errors))])
    timing.print_table(["Filters", "Rate", *tests], table)


if __name__ == "__main__":
    main()
