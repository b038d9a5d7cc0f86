"""With the defaults and a plain `fit`, a network learns what its geometry lets it."""

import keras
import numpy as np
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

import keras_geo as kg
from keras_geo.networks._optimizer import AveragedMuon, _orthogonal
from tests.support import assert_all_close, cloud, normal
from tests.tables import motifs, shifted, spectra


def train(model, X, y, epochs):
    """One `fit` on so many shuffled copies, which skips Keras's cost of starting each epoch."""
    rows = np.concatenate([np.random.default_rng(k).permutation(len(X)) for k in range(epochs)])
    model.fit(X[rows], y[rows], shuffle=False, verbose=0)
    return model


def rmse(model, X, y):
    return np.sqrt(np.mean((np.ravel(model(X)) - y) ** 2))


def test_a_motif_is_found_anywhere_in_raw_units_with_gaps():
    X, y = motifs(240)
    X = 5_000 + 300 * X
    X[normal(*X.shape) > 2] = np.nan
    model = train(kg.build_model(kg.Line(96), 2, num_classes=2, seed=0), X[:40], y[:40], 50)
    assert np.mean(np.argmax(model(X[40:]), axis=1) == y[40:]) > 0.95


@pytest.mark.parametrize(("offset", "unit"), [(2e4, 50.0), (0, 1e-5)])
@pytest.mark.parametrize("geometry", [kg.Line(24), cloud(24)], ids=repr)
def test_targets_in_any_units_are_learned_without_adapting(geometry, offset, unit):
    X = normal(400, 24)
    y = offset + unit * (X[:, 3] - X[:, 17])
    model = train(kg.build_model(geometry, 2, seed=0), X[:200] * unit, y[:200], 30)
    assert r2_score(y[200:], model(X[200:] * unit)) > 0.95


def test_evaluating_teaches_the_model_nothing():
    X = normal(40, 8)
    model = train(kg.build_model("line(8)", 1, seed=0), X, X[:, 0], 2)
    before = model.get_weights()
    loss = model.evaluate(X + 9, X[:, 0] + 100, verbose=0)
    assert_all_close(model.get_weights(), before, 0)
    assert loss == pytest.approx(rmse(model, X + 9, X[:, 0] + 100) ** 2, 1e-3)


@pytest.mark.parametrize("optimizer", [None, "adam"])
def test_an_adapted_model_starts_as_ridge_and_training_does_not_undo_it(optimizer):
    X, y = (part.astype("float32") for part in spectra(400, 60))
    ridge = RidgeCV(np.logspace(-9, 0, 19)).fit(X[:64].astype(float), y[:64])
    least = np.sqrt(np.mean((ridge.predict(X[64:]) - y[64:]) ** 2))
    model = kg.build_model(kg.Line(60), 2, adapt_to=(X[:64], y[:64]), seed=0)
    start = rmse(model, X[64:], y[64:])
    assert start < 1.2 * least < 0.1
    if optimizer:
        model.compile(optimizer, model.loss)
    assert rmse(train(model, X[:64], y[:64], 150), X[64:], y[64:]) < 1.15 * start


def test_the_local_layers_add_what_ridge_cannot():
    X = normal(600, 6)
    y = X[:, 0] + np.abs(X[:, 1] + X[:, 2])
    model = kg.build_model("line(6)", 2, adapt_to=(X[:300], y[:300]), seed=0)
    start = rmse(model, X[300:], y[300:])
    assert rmse(train(model, X[:300], y[:300], 40), X[300:], y[300:]) < 0.5 * start


def test_an_adapted_classifier_finds_one_column_among_many_and_learns_an_unseen_class():
    X, y = shifted(300, 400, 3, gap=6)
    seen = np.flatnonzero(y < 2)[:40]
    model = kg.build_model(cloud(400), 1, num_classes=3, adapt_to=(X[seen], y[seen]), seed=0)
    probabilities = np.asarray(model(X[y < 2]))
    assert np.mean(probabilities.argmax(axis=1) == y[y < 2]) > 0.97
    assert probabilities[:, 2].max() > 1e-6


def test_given_steps_are_inside_the_model():
    X = normal(20, 40)
    model = kg.build_model("line(40)", 1, adapt_to=X, preprocessing="snv", seed=0)
    train(model, X, X[:, 0], 3)
    assert np.ptp(model(X)) > 0.01
    assert_all_close([model(7 * X + normal(20, 1))], [model(X)], 1e-3)


def test_outputs_at_each_feature_keep_the_order_of_the_columns():
    line = kg.Line.from_positions(np.random.default_rng(0).permutation(12) ** 1.1)
    X = normal(300, 12)
    model = train(kg.build_model(line, 1, head="per_feature", seed=0), X, 3 * X + 50, 30)
    assert r2_score(3 * X + 50, model(X)) > 0.9


def test_a_local_kernels_step_has_the_singular_vectors_of_its_gradient_and_even_values():
    gradient = normal(9, 5, 6) * np.logspace(0, -1.3, 6, dtype="float32")
    left, _, right = np.linalg.svd(gradient.reshape(45, 6), full_matrices=False)
    step = np.asarray(_orthogonal(keras.ops.convert_to_tensor(gradient))).reshape(45, 6)
    inner = left.T @ step @ right.T / np.sqrt(45)
    assert_all_close([inner], [np.diag(inner.diagonal())], 1e-3)
    assert 0.6 < inner.diagonal().min() < inner.diagonal().max() < 1.4


def test_each_fit_ends_at_the_weighted_mean_of_its_own_steps():
    variable, optimizer = keras.Variable(np.zeros(3, "float32")), AveragedMuon(0.1)
    for fit in range(2):
        mean = 0
        for step, gradient in enumerate(normal(20, 3, seed=fit)):
            optimizer.apply([keras.ops.convert_to_tensor(gradient)], [variable])
            mean += 8 / (step + 8) * (variable.numpy() - mean)
        assert np.abs(variable.numpy() - mean).max() > 0.01
        optimizer.finalize_variable_values([variable])
        assert_all_close([variable.numpy()], [mean])


@pytest.mark.parametrize("adapts", [False, True])
def test_sensors_in_different_units_are_each_forecast(adapts):
    X = normal(200, 10) * np.logspace(-3, 3, 10, dtype="float32")
    adapt_to = (X, -X) if adapts else None
    model = kg.build_model(cloud(10), 1, head="per_feature", adapt_to=adapt_to, seed=0)
    assert r2_score(-X, train(model, X, -X, 20)(X), multioutput="raw_values").min() > 0.8


def test_the_average_of_a_long_fit_stays_near_its_last_weights():
    """Running statistics describe the last steps, so they would not fit a distant average."""
    variable, optimizer = keras.Variable(np.zeros(1, "float32")), AveragedMuon(1.0)
    optimizer.build([variable])
    optimizer.iterations.assign(1_000_000)
    for _ in range(400):
        optimizer.apply([np.ones(1, "float32")], [variable])
    last = variable.numpy()
    optimizer.finalize_variable_values([variable])
    assert 50 < (variable.numpy() - last)[0] < 110
