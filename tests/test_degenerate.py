"""Degenerate data gives a sound result or a clear error, through every way to fit."""

import numpy as np
import pytest

import keras_geo as kg
from tests.support import normal

X, LABELS = normal(26, 6), np.arange(26) % 2
X[:, 0] += 8 * LABELS
TABLES = {
    "one feature": X[:, :1],
    "two features": X[:, :2],
    "a constant column": np.c_[X, np.full(26, 7.0)],
    "copies of a column": X[:, [0, 0, 0, 1, 1]],
    "an empty column": np.c_[X, np.full(26, np.nan)],
    "huge": X * 1e30,
    "tiny": X * 1e-30,
    "far from zero": X + 1e5,
    "integers": (X * 10).astype("int8"),
    "unsigned": (X * 10 + 100).astype("uint8"),
    "booleans": X > 4,
}
GEOMETRIES = {
    "radius past the ends": lambda n: kg.Line(n, radius=50),
    "circle": lambda n: kg.Circle(n, radius=50),
    "coincident points": lambda n: kg.Points(np.zeros((n, 2))),
    "mapper": lambda n: "mapper",
    "neighbors": lambda n: "neighbors",
}
each_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


@each_table
@pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)
def test_an_estimator_finds_the_one_column_that_matters(table, geometry):
    classifier = kg.GeoClassifier(geometry(table.shape[1]), width=0.02, random_state=0)
    assert classifier.fit(table[:16], LABELS[:16]).score(table[16:], LABELS[16:]) == 1
    assert np.isfinite(classifier.transform(table)).all()
    leader = kg.explain(classifier, table).features["column"].iloc[0]
    np.testing.assert_array_equal(table[:, leader], table[:, 0])


@each_table
@pytest.mark.parametrize("geometry", ["radius past the ends", "coincident points"])
def test_a_network_has_a_finite_loss_and_takes_an_empty_batch(table, geometry):
    y = np.nan_to_num(table[:, 0].astype(float))
    model = kg.build_model(GEOMETRIES[geometry](table.shape[1]), 3, adapt_to=(table, y), seed=0)
    model.run_eagerly = True
    assert model.train_on_batch(table, y, return_dict=True)["loss"] < 100
    assert np.isfinite(model(table)).all()
    assert tuple(model(table[:0]).shape) == (0, 1)


@each_table
@pytest.mark.parametrize("metric", ["correlation", "cosine", "euclidean", "hamming"])
def test_a_learned_geometry_keeps_every_column(table, metric):
    for learn in (kg.from_mapper, kg.from_neighbors):
        geometry = learn(table, metric=metric)
        assert (geometry.membership or geometry.neighbors()).transpose().degrees.all()


def test_what_has_no_sound_result_is_named():
    infinite, classifier = np.where(X > 6, np.inf, X), kg.GeoClassifier(width=0.02).fit(X, LABELS)
    for call, message in [
        (lambda: kg.GeoClassifier().fit(infinite, LABELS), "is inf in row"),
        (lambda: classifier.predict(infinite), "is inf in row"),
        (lambda: classifier.predict(X[:0]), "0 sample"),
        (lambda: kg.GeoClassifier().fit(X, 0 * LABELS), "only one class"),
        (lambda: kg.GeoRegressor().fit(X, infinite[:, 0]), "infinity"),
        (lambda: kg.compare(X[:2], LABELS[:2]), "has one row"),
        (lambda: kg.build_model("line(6)", 1, adapt_to=infinite), "is inf"),
        (lambda: kg.build_model("line(6)", 1, num_classes=2, adapt_to=(X, LABELS + 1)), "holds 2"),
        (lambda: kg.discover(infinite), "is inf in row"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_an_unseen_label_counts_as_an_error():
    classifier = kg.GeoClassifier(width=0.02, random_state=0).fit(X, LABELS)
    assert classifier.score(X, LABELS * 2) == 0.5
