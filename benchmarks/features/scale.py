"""Jobs at the far ends: very many columns, very many rows, and a sparse table."""

from functools import partial

import numpy as np
import tensorflow as tf
from scipy import sparse

import keras_geo as kg
from benchmarks.features.jobs import life_of_a_model
from benchmarks.tables import modules


def wide_table(meter, columns):
    """Mapper, build, two epochs and export; 128 rows, by columns"""
    X, y = modules(128, columns)
    geometry = meter("Mapper", kg.from_mapper, X)
    model = meter("build", kg.build_model, geometry, 2, blocks="plain", num_classes=2, adapt_to=X)
    meter("fit", model.fit, X, y, epochs=2, verbose=0)
    meter("export", kg.export, model, "served")


def million_features(meter, kind):
    """A million features: depth 2, from building to serving; 64 rows"""
    X, y = modules(64, 1_000_000)
    points = np.random.default_rng(0).random((X.shape[1], 2))
    geometry = meter(
        "geometry", lambda: kg.Line(len(points)) if kind == "line" else kg.Points(points)
    )
    build = partial(kg.build_model, geometry, 2, blocks="plain", num_classes=2, adapt_to=X)
    life_of_a_model(meter, build, X, y, epochs=1)


def _mapped(rows):
    X = np.lib.format.open_memmap("X.npy", "w+", "float32", (rows, 200))
    block, labels = modules(10_000, 200)
    for start in range(0, rows, len(block)):
        X[start : start + len(block)] = block + np.float32(start / rows / 10)
    return X, np.resize(labels, rows)


def many_rows(meter, rows):
    """Mapper, scaling and an epoch from `tf.data` over a memory map; 200 columns, by rows"""
    X, y = _mapped(rows)
    batches = tf.data.Dataset.from_generator(
        lambda: ((X[k : k + 500], y[k : k + 500]) for k in range(0, rows, 500)),
        output_signature=(tf.TensorSpec((None, 200)), tf.TensorSpec((None,), "int64")),
    )
    geometry = meter("Mapper", kg.from_mapper, X)
    model = meter(
        "build", kg.build_model, geometry, 2, blocks="plain", num_classes=2, adapt_to=batches
    )
    meter("fit", model.fit, batches, shuffle=False, verbose=0)


def many_rows_estimator(meter, rows):
    """`GeoClassifier(width=0.1)` on a memory map; 200 columns, by rows"""
    meter("fit", kg.GeoClassifier(width=0.1, random_state=0).fit, *_mapped(rows))


def sparse_table(meter, columns):
    """`GeoClassifier()` on 4,000 sparse rows of 100 values, by columns"""
    rng, rows = np.random.default_rng(0), np.arange(4_000).repeat(100)
    places = (rng.random(len(rows)) ** 2 * columns).astype(int)
    X = sparse.csr_array((np.ones(len(rows), "float32"), (rows, places)), (4_000, columns))
    fitted = meter("fit", kg.GeoClassifier(random_state=0).fit, X, X[:, :20].sum(axis=1) > 1)
    meter("predict", fitted.predict, X)


CASES = {
    wide_table: (20_000, 200_000),
    million_features: ("line", "8-NN points"),
    many_rows: (100_000, 1_000_000),
    many_rows_estimator: (100_000, 1_000_000),
    sparse_table: (25_000, 250_000),
}
