"""Each step equals its textbook form, and is tried where the values call for it."""

import keras
import numpy as np
import pytest
from scipy import signal, stats

import keras_geo as kg
from keras_geo.geometry import Layout
from keras_geo.preprocessing import Features, plausible_steps, preprocess
from tests.support import cloud, normal

COUNTS = np.exp(2 * normal(30, 50) + 2).round()
LINE = Layout(kg.Line(50), (50,))
REFERENCES = {
    "clip": lambda X: X.clip(*np.quantile(X, [0.01, 0.99], axis=0)),
    "log": lambda X: np.log1p(4 * X / np.median(X[X > 0])),
    "log_cpm": lambda X: np.log1p(1e6 * X / X.sum(axis=1, keepdims=True)),
    "unit_length": lambda X: X / np.sqrt(np.mean(X**2, axis=1, keepdims=True)),
    "snv": lambda X: stats.zscore(X, axis=1),
    "derivative": lambda X: signal.savgol_filter(X, 11, 2, deriv=1),
    "second_derivative": lambda X: signal.savgol_filter(X, 15, 2, deriv=2),
}


@pytest.mark.parametrize("step", REFERENCES)
def test_a_step_equals_its_reference_and_is_stored_whole(step, tmp_path):
    inputs = keras.Input((50,))
    result = preprocess(Features(inputs, COUNTS), (step,), LINE)
    keras.Model(inputs, result.tensor).save(tmp_path / "step.keras")
    loaded = keras.models.load_model(tmp_path / "step.keras")
    for values in (result.values, loaded(COUNTS)):
        np.testing.assert_allclose(values, REFERENCES[step](COUNTS.astype(float)), 1e-4, 1e-3)
    assert np.isfinite(loaded(np.zeros((1, 50)))).all()


def test_a_derivative_follows_the_positions_and_not_the_columns():
    order = np.random.default_rng(0).permutation(50)
    layout = Layout(kg.Line.from_positions(order), (50,))
    result = preprocess(Features(keras.Input((50,)), COUNTS[:, order]), ("derivative",), layout)
    np.testing.assert_allclose(
        result.values, REFERENCES["derivative"](COUNTS)[:, order], 1e-4, 1e-3
    )


def test_what_is_tried_follows_from_the_values_and_the_geometry():
    table, spiked = Layout(cloud(50), (50,)), normal(200, 50)
    spiked[3, 4] = 1e4
    assert plausible_steps(normal(200, 50), table) == [()]
    assert plausible_steps(spiked, table) == [(), ("clip",)]
    assert plausible_steps(COUNTS, table) == [(), ("log",), ("log_cpm",)]
    assert ("snv", "derivative") in plausible_steps(normal(30, 50), LINE)


@pytest.mark.parametrize("order", [1, 2])
def test_a_derivative_is_exact_for_a_parabola_on_each_side_of_a_gap(order):
    positions = np.r_[np.arange(40) ** 1.2, 500 + np.arange(20) * 2.5]
    X = np.where(positions < 400, positions**2, 900 - 3 * (positions - 500) ** 2)[None] / 100
    slopes = np.where(positions < 400, 2 * positions, -6 * (positions - 500)) / 100
    expected = (slopes if order == 1 else np.where(positions < 400, 0.02, -0.06)) * np.median(
        np.diff(positions)
    ) ** order
    layout = Layout(kg.Line.from_positions(positions), (60,))
    step = "derivative" if order == 1 else "second_derivative"
    found = preprocess(Features(keras.Input((60,)), X), (step,), layout).values
    np.testing.assert_allclose(found[0], expected, atol=1e-4)
