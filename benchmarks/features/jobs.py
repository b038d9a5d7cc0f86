"""What users call, each at a size `n`. A step called "name / peer" is the peer of "name"."""

import subprocess
import sys
from functools import partial

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse, spatial
from sklearn.linear_model import RidgeClassifierCV
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import keras_geo as kg
from benchmarks.tables import modules, series

ROWS = 60


def geometries(meter, n):
    """Made, with the neighbours of three levels"""
    rng = np.random.default_rng(0)
    points, ends = rng.random((n, 3)), rng.integers(n, size=(2, 4 * n))
    faces = spatial.Delaunay(points[:, :2]).simplices
    few = points[: int(10 * n**0.5)]
    distances = spatial.distance.cdist(few, few)
    adjacency = sparse.csr_array((np.ones(4 * n), ends), (n, n))
    genes = {f"g{k}": range(k, min(k + 30, n)) for k in range(0, n, 20)}
    makers = {
        "Line": lambda: kg.Line(n),
        "Line.from_positions": lambda: kg.Line.from_positions(points[:, 0]),
        "Circle": lambda: kg.Circle(n),
        "Grid": lambda: kg.Grid(n // 25, 25),
        "Points": lambda: kg.Points(points),
        "Sphere": lambda: kg.Sphere(lat=90 * points[:, 0], lon=360 * points[:, 1]),
        "MetricSpace, of 100 n distances": lambda: kg.MetricSpace(distances),
        "KleinBottle": lambda: kg.KleinBottle(n // 25, 25),
        "Graph": lambda: kg.Graph(adjacency),
        "Mesh": lambda: kg.Mesh(points, faces),
        "Groups": lambda: kg.Groups(genes),
    }

    def three_levels(make):
        level = make()
        for _ in range(2):
            level.neighbors()
            level = level.coarsen()[0]
        level.neighbors()

    for name, make in makers.items():
        meter(name, three_levels, make)
    meter("Points / kneighbors_graph", kneighbors_graph, points, 8)


def learners(meter, n):
    """Learned from 60 rows"""
    X = modules(ROWS, n)[0]
    meter("from_mapper", kg.from_mapper, X)
    meter("from_neighbors", kg.from_neighbors, X)
    meter("from_neighbors / kneighbors_graph", kneighbors_graph, X.T, 8, metric="cosine")
    shuffled = np.random.default_rng(0).permutation(series(ROWS, n)[0], axis=1)
    meter("discover, a shuffled line", kg.discover, shuffled)


def layers(meter, n):
    """A layer's first call, on 32 rows of 4 channels"""
    cloud, x = kg.Points(np.random.default_rng(0).random((n, 3))), np.ones((32, n, 4), "float32")
    near, pooling = cloud.neighbors(), cloud.coarsen()[1]
    meter("MaskedDense", lambda: kg.layers.MaskedDense(near)(x))
    meter("GeoConv, on points", lambda: kg.layers.GeoConv(near)(x))
    meter("GeoConv, on a line", lambda: kg.layers.GeoConv(kg.Line(n).neighbors())(x))
    meter("GeoConv, on a line / Conv1D", lambda: keras.layers.Conv1D(4, 3, padding="same")(x))
    pooled = meter("Pooling", lambda: kg.layers.Pooling(pooling)(x))
    meter("Unpooling", lambda: kg.layers.Unpooling(pooling)(pooled))
    meter("FixedFilters", lambda: kg.layers.FixedFilters("circle(8)")(x.reshape(32, -1, 100)))


def life_of_a_model(meter, build, X, y, *, epochs=2, suffix=""):
    model = meter("build" + suffix, build)
    meter("fit" + suffix, model.fit, X, y, epochs=epochs, verbose=0)
    expected = meter("predict" + suffix, model.predict, X, verbose=0)
    meter("save" + suffix, model.save, "model.keras")
    del model
    keras.backend.clear_session()
    model = meter("load" + suffix, keras.models.load_model, "model.keras")
    version = meter("export" + suffix, kg.export, model, "served")
    served = meter("load the SavedModel and serve" + suffix, serve, version, X[:2])
    np.testing.assert_allclose(served, expected[:2], atol=1e-3)


def serve(version, rows):
    saved = tf.saved_model.load(version)
    return saved.signatures["serving_default"](features=rows)["probabilities"].numpy()


def network(meter, n):
    """`build_model` on points, depth 3; two epochs of 128 rows"""
    cloud, (X, y) = kg.Points(np.random.default_rng(0).random((n, 3))), modules(128, n)
    life_of_a_model(meter, partial(kg.build_model, cloud, 3, num_classes=2), X, y)
    adapted = meter("build with adapt_to", kg.build_model, cloud, 3, num_classes=2, adapt_to=(X, y))
    meter("fit with adapt_to", adapted.fit, X, y, epochs=2, verbose=0)

    def dense_net():
        hidden = [keras.layers.Dense(256, "relu") for _ in range(3)]
        model = keras.Sequential([keras.Input((n,)), *hidden, keras.layers.Dense(2, "softmax")])
        model.compile("adam", "sparse_categorical_crossentropy")
        return model

    life_of_a_model(meter, dense_net, X, y, suffix=" / dense net")


def estimator(meter, n, make=modules, geometry="auto"):
    """`GeoClassifier()` on a table of 60 rows"""
    X, y = make(ROWS, n)
    fitted = meter("fit", kg.GeoClassifier(geometry, random_state=0).fit, X, y)
    meter("predict", fitted.predict, X)
    fitted.predict(X[:1])
    meter("predict one row, once traced", fitted.predict, X[:1])
    ridge = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-2, 6, 9)))
    meter("predict / ridge", meter("fit / ridge", ridge.fit, X, y).predict, X)
    explanation = meter("explain", kg.explain, fitted, X)
    meter("save", kg.save, fitted, "estimator.kgeo")
    meter("load", kg.load, "estimator.kgeo")
    meter("export", kg.export, fitted, "served")
    if make is modules:
        comparison = meter("compare", kg.compare, X, y)
        meter("report", lambda: kg.plot.report("report.html", fitted, comparison, explanation))


def series_estimator(meter, n):
    """`GeoClassifier(Line(n))` on 60 series"""
    estimator(meter, n, series, kg.Line(n))


def files(meter, n):
    """A CSV file of 60 rows; the commands include starting Python"""
    X, y = modules(ROWS, n)
    pd.DataFrame(X).add_prefix("gene").assign(label=y).to_csv("data.csv", index_label="id")
    meter("read_data", kg.read_data, "data.csv", target="label")
    meter("read_data / pandas", pd.read_csv, "data.csv")

    def command(line):
        arguments = [sys.executable, "-m", "keras_geo_cli", *line.split()]
        subprocess.run(arguments, check=True, capture_output=True)

    meter("keras-geo fit --quick", command, "fit data.csv --target label --quick --out model")
    meter("keras-geo predict", command, "predict model data.csv")
    importing = [sys.executable, "-c", "import keras"]
    meter("keras-geo predict / importing Keras", subprocess.run, importing, capture_output=True)


SIZES = {
    geometries: (500, 40_000, 400_000),
    learners: (500, 6_000, 60_000),
    layers: (500, 9_000, 90_000),
    network: (500, 7_000, 70_000),
    estimator: (200, 2_500, 25_000),
    series_estimator: (100, 700, 7_000),
    files: (200, 2_500, 25_000),
}
