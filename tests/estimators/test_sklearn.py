"""The estimators keep scikit-learn's contract, and work in its tools."""

import random

import joblib
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import keras_geo as kg
from tests.tables import motifs, shifted


@pytest.mark.slow
@parametrize_with_checks([kg.GeoClassifier(), kg.GeoRegressor()])
def test_contract(estimator, check, monkeypatch):
    # The memory-map check of scikit-learn 1.3 breaks on a processor that OpenBLAS does not know.
    monkeypatch.setattr("sklearn.utils._testing.threadpool_info", list, raising=False)
    check(estimator)


def test_derived_features_feed_a_pipeline_under_a_grid_search():
    (X, y), (new, truth) = motifs(40), motifs(60, seed=1)
    steps = make_pipeline(kg.GeoClassifier("circle(96)", random_state=0), LogisticRegression())
    search = GridSearchCV(steps, {"geoclassifier__width": [0.1, 0.2]}, cv=2).fit(X, y)
    assert search.score(new, truth) > 0.9


def test_joblib_keeps_predictions_and_derived_features(tmp_path):
    X, y = shifted()
    fitted = kg.GeoClassifier(random_state=0).fit(X, y)
    joblib.dump(fitted, tmp_path / "estimator.joblib")
    loaded = joblib.load(tmp_path / "estimator.joblib")
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    np.testing.assert_array_equal(loaded.transform(X), fitted.transform(X))


@pytest.mark.parametrize("geometry", ["auto", "line(36)", "grid(6, 6)"])
def test_a_seed_repeats_exactly_in_any_row_order_and_no_global_state_moves(geometry):
    X, y = shifted(columns=36)
    states = lambda: (random.getstate(), np.random.get_state()[1].tobytes())  # noqa: E731, NPY002
    before = states()
    first, again, other = (
        kg.GeoClassifier(geometry, width=0.2, random_state=seed).fit(X[::step], y[::step])
        for seed, step in ((0, 1), (0, -1), (None, 1))
    )
    assert states() == before
    np.testing.assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert not np.array_equal(first.predict_proba(X), other.predict_proba(X))
