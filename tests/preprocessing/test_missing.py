"""Missing values are filled in from the geometry."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse

import keras_geo as kg
from keras_geo._data import measure
from keras_geo.geometry import Layout
from keras_geo.layers.preprocessing import Impute
from keras_geo.preprocessing import fit_imputer
from tests.support import grouped_columns, needs_tensorflow, normal, star
from tests.tables import spectra


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def smooth(*shape, mode="reflect"):
    return ndimage.gaussian_filter(normal(*shape), [0] + [2] * (len(shape) - 1), mode=mode)


def unexplained(geometry, X, shape=None):
    """The error of filling in a fifth of the new rows' values, as a share of the mean's."""
    layout, X = Layout(geometry, shape or X.shape[1:]), X.reshape(len(X), -1)
    train, new = with_gaps(X[:150], 0.1), with_gaps(X[150:], 0.2, 1)
    errors = np.asarray(fit_imputer(train, measure(train), layout)(new)) - X[150:]
    np.testing.assert_allclose(errors[~np.isnan(new)], 0, atol=1e-5 * np.abs(X).max())
    return np.sqrt(np.mean((errors / X.std(0))[np.isnan(new)] ** 2))


@given(st.integers(0, 999))
def test_the_layer_equals_least_squares(seed):
    rng = np.random.default_rng(seed)
    neighbors = (np.arange(9)[:, None] + rng.integers(1, 9, (9, 2))) % 9
    weights = np.c_[rng.uniform(1, 2, 9), rng.uniform(-0.4, 0.4, (9, 2))]
    mean, scale, X = rng.normal(size=9), rng.uniform(1, 3, 9), with_gaps(normal(3, 9), 0.4, seed)
    matrix = np.diag(weights[:, 0])
    np.add.at(matrix, (np.arange(9)[:, None], neighbors), weights[:, 1:])
    expected = (X - mean) / scale
    for z, gaps in zip(expected, np.isnan(X), strict=True):
        z[gaps] = np.linalg.lstsq(matrix[:, gaps], -matrix[:, ~gaps] @ z[~gaps], rcond=None)[0]
    filled = Impute(mean, scale, weights, neighbors=neighbors)(X)
    np.testing.assert_allclose(filled, expected * scale + mean, atol=0.02)


ORDER = np.random.default_rng(0).permutation(60)
SIGNED = grouped_columns(200, 10, 6) * np.logspace(-3, 3, 60) * (-1) ** np.arange(60)
CASES = {
    "line": (kg.Line(60), smooth(200, 60), 0.1),
    "circle": (kg.Circle(60), smooth(200, 60, mode="wrap"), 0.1),
    "positions in any order": (kg.Line.from_positions(ORDER), smooth(200, 60)[:, ORDER], 0.1),
    "found line": (kg.discover(smooth(200, 60)[:, ORDER]), smooth(200, 60)[:, ORDER], 0.1),
    "grid": (kg.Grid(9, 8), smooth(200, 9, 8), 0.2),
    "channels": (kg.Line(20), np.moveaxis(smooth(600, 20).reshape(200, 3, 20), 1, 2), 0.15),
    "graph, with any signs and units": (
        kg.Graph(np.kron(np.eye(10), np.ones((6, 6)))),
        SIGNED,
        0.3,
    ),
    "groups": (kg.Groups({k: range(6 * k, 6 * k + 6) for k in range(10)}), SIGNED, 0.3),
    "star": (star(30), grouped_columns(200, 1, 30), 0.35),
    "points by time": (star(3) * kg.Line(20), smooth(200, 3, 20), 0.1),
    "noise on a line": (kg.Line(60), normal(200, 60), 1.05),
}


@pytest.mark.parametrize("case", CASES)
def test_neighbours_fill_in_what_they_can(case):
    geometry, X, most = CASES[case]
    assert unexplained(geometry, X) < most


def test_a_column_without_neighbours_and_an_empty_row_get_the_means():
    X = grouped_columns(50, 1, 3) + 5
    layout = Layout(kg.Graph([[0, 1, 0], [1, 0, 0], [0, 0, 0]]), (3,))
    filled = fit_imputer(X, measure(X), layout)(np.array([[9, 9, np.nan], [np.nan] * 3]))
    np.testing.assert_allclose(filled, [[9, 9, X[:, 2].mean()], X.mean(0)], 1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_gaps_in_spectra_cost_an_estimator_under_a_tenth(form):
    X, y = spectra(300)
    one_each = np.where(np.arange(300)[:, None] % 120 == np.arange(120), np.nan, X)

    def error(train, new):
        fitted = kg.GeoRegressor("line(120)", width=0.1, random_state=0).fit(
            form(train[:80]), y[:80]
        )
        return np.sqrt(np.mean((fitted.predict(form(new[80:])) - y[80:]) ** 2))

    assert max(error(X, one_each), error(with_gaps(X, 0.02), one_each)) < 1.1 * error(X, X)


@needs_tensorflow
def test_a_network_fills_in_alike_in_training_when_stored_and_when_served(tmp_path):
    import tensorflow as tf

    X = smooth(60, 40)
    gaps = with_gaps(X, 0.05)
    model = kg.build_model("line(40)", 2, adapt_to=(X, X[:, 9]), seed=0)
    model.fit(gaps, X[:, 9], epochs=5, verbose=0)
    model.save(tmp_path / "model.keras")
    saved, whole = tf.saved_model.load(kg.export(model, tmp_path)), np.asarray(model(X))
    for found in (
        model.predict(gaps, verbose=0),
        keras.models.load_model(tmp_path / "model.keras")(gaps),
        saved.serve(gaps)["predictions"],
    ):
        np.testing.assert_allclose(found, whole, atol=0.1 * whole.std())
