"""Each step equals its textbook form, and is tried where the values call for it."""

import keras
import numpy as np
import pytest
from scipy import signal, stats

import keras_geo as kg
from keras_geo.ensemble import Layout
from keras_geo.ensemble._features import Features
from keras_geo.ensemble._preprocessing import plausible_steps, preprocess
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
