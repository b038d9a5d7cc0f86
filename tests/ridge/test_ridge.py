"""The heads equal scikit-learn's ridge, and their held-out scores are truly held out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold

from keras_geo.ridge import Ridge, StreamedRidge, TrainingSet, _streaming
from tests.support import normal


def reference(X, y, weights, penalty):
    variance = np.trace(np.atleast_2d(np.cov(X.T, aweights=weights, bias=True)))
    return linear_model.Ridge(penalty * variance * weights.sum()).fit(X, y, weights)


@given(st.integers(0, 999), st.integers(1, 40), st.booleans())
def test_heads_and_held_out_scores(seed, columns, thin):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(18, columns)) + 1) * (rng.random((18, columns)) < 0.7)
    y, weights = X[:, :1] + rng.normal(size=(18, 2)), rng.uniform(0.2, 3, 18)
    splits = list(KFold(3).split(X))
    ridge = Ridge(sparse.csr_array(X) if thin else X, TrainingSet(y, weights, splits))
    penalty, held_out, curve = ridge.tune()
    expected = [reference(X[a], y[a], weights[a], penalty).predict(X[b]) for a, b in splits]
    np.testing.assert_allclose(held_out, np.vstack(expected), atol=1e-5)
    assert curve[penalty] <= 1.002 * min(curve.values())
    kernel, bias = ridge.solve(penalty)
    np.testing.assert_allclose(
        X @ kernel + bias, reference(X, y, weights, penalty).predict(X), atol=1e-5
    )


@pytest.mark.parametrize("screening", [0, 1, 4])
def test_a_held_out_rows_own_score_cannot_move_its_prediction(screening):
    X, y = normal(20, 200), normal(20, 1, seed=1).astype(float)
    train, held = np.arange(15), np.arange(15, 20)
    other = np.vstack([y[train], 100 * X[held, :1]])
    first, second = (
        Ridge(X, TrainingSet(scores, np.ones(20), [(train, held)]))
        ._system(0, screening)
        .predict(0.01)
        for scores in (y, other)
    )
    np.testing.assert_allclose(first, second, atol=1e-12)


@pytest.mark.parametrize("screening", [0, 2])
@pytest.mark.parametrize("direct", [0, 100])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_streamed_rows_give_the_heads_of_the_whole_table(form, direct, screening, monkeypatch):
    monkeypatch.setattr(_streaming, "_DIRECT_COLUMNS", direct)
    monkeypatch.setattr(_streaming, "_BLOCK_VALUES", 700)
    monkeypatch.setattr(_streaming, "_CACHED_VALUES", 2_000)
    X = (normal(200, 30) + 1) * (normal(200, 30, seed=1) > 0).astype(float)
    y, weights = X[:, :2] + normal(200, 2, seed=2), np.linspace(0.5, 2, 200)
    parts = tuple(np.split(np.arange(200), [140, 190]))
    whole = Ridge(X, TrainingSet(y, weights, [parts[:2]]))
    streamed = StreamedRidge(
        lambda rows: form(X[rows]),
        30,
        lambda rows: TrainingSet(y[rows], weights[rows], []),
        parts,
        screening,
    )
    tuned = streamed.tune(1e-5)
    assert tuned.loss < 1.02 * whole.tune(screening).loss
    np.testing.assert_allclose(
        tuned.held_out, whole._system(0, screening).predict(tuned.penalty), atol=5e-3
    )
    for found, expected in zip(streamed.solve(0.01), whole.solve(0.01, screening), strict=True):
        np.testing.assert_allclose(found, expected, atol=5e-3)
