"""Rows that are unlike the training rows are flagged, and ordinary ones are not."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

import keras_geo as kg
from keras_geo.estimators._reference import Reference
from tests.support import normal
from tests.tables import people, spectra


def quick(geometry, X, groups=None, **options):
    plain = {"paths": "plain", "preprocessing": None, "width": 0.01, "random_state": 0}
    return kg.GeoRegressor(geometry, **plain, **options).fit(X, normal(X.shape[0]), groups=groups)


def flagged(estimator, X):
    return np.mean(estimator.unfamiliarity(X) > 1)


def absorbances():
    X = spectra(500)[0]
    return "line(120)", X + np.exp(-np.arange(120) / 15)


def recordings():
    """Three channels of slow rises and sudden falls, at any phase."""
    random = np.random.default_rng(0)
    teeth = (np.arange(64) + random.integers(16, size=(500, 3, 1))) % 16
    return "channels(3) * line(64)", 20 * np.exp(teeth / 8) + 2 * normal(500, 3, 64)


def counts():
    random = np.random.default_rng(0)
    levels = np.exp(2 * normal(200) + normal(500, 3) @ normal(3, 200) / 5 + normal(500, 1) / 5)
    return "channels(200)", random.poisson(levels).astype(float)


FAULTS = {
    "larger units": lambda X: X * 1000,
    "smaller units": lambda X: X / 1000,
    "logged": np.log1p,
    "flat": lambda X: 0 * X + X.mean(-1, keepdims=True),
    "reversed": lambda X: X[..., ::-1],
    "mostly empty": lambda X: np.where(normal(*X.shape) > -0.5, np.nan, X),
    "mostly zero": lambda X: X * (normal(*X.shape) < -0.5),
    "noise": lambda X: X.mean(0) + X.std(0) * normal(*X.shape, seed=5),
}


@pytest.mark.parametrize("make", [absorbances, recordings, counts])
def test_faulty_rows_are_flagged_and_ordinary_ones_are_not(make):
    geometry, X = make()
    fitted, other = quick(geometry, X[:80]), quick(geometry, X[-80:])
    # The limits, and so the false alarms, vary with the draw of the training rows.
    assert np.mean([flagged(fitted, X[80:]), flagged(other, X[:-80])]) <= 0.03
    rates = {name: flagged(fitted, fault(X[80:140])) for name, fault in FAULTS.items()}
    assert {name: rate for name, rate in rates.items() if rate < 0.95} == {}
    assert flagged(fitted, np.where(normal(60, *X.shape[1:]) > 2, np.nan, X[80:140])) <= 0.05
    flat = X[80:90].reshape(10, -1)
    np.testing.assert_allclose(*map(fitted.unfamiliarity, (sparse.csr_array(flat), flat)))


def test_the_first_measures_are_those_of_principal_components():
    mixing = normal(3, 12, seed=1)
    X, new = (normal(n, 3, seed=n) @ mixing + normal(n, 12, seed=n + 1) / 5 for n in (200, 20))
    reference = Reference.of(X.reshape(-1, 1, 12, 1), 3)
    z, new_z = ((rows - X.mean(0)) / reference.scale.ravel() for rows in (X, new))
    pca = PCA(3).fit(z)
    t_squared = np.sum(pca.transform(new_z) ** 2 / pca.explained_variance_, 1)
    q = np.sum((new_z - pca.inverse_transform(pca.transform(new_z))) ** 2, 1)
    found = np.exp(2 * reference.measures(new.reshape(-1, 1, 12, 1), np)) * [3, 12]
    np.testing.assert_allclose(found, np.column_stack([t_squared, q]), rtol=0.02)


def test_limits_that_respect_groups_accept_new_people():
    X, _, groups = people(12, 8)
    new = people(40, 2, seed=7)[0]
    assert flagged(quick("channels(20)", X, groups), new) < 0.05
    assert flagged(quick("channels(20)", X), new) > 0.5


def test_predict_warns_once_at_the_callers_line():
    X = normal(60, 4)
    fitted = kg.GeoClassifier(width=0.01, random_state=0).fit(X, X[:, 0] > 0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fitted.predict(X[:3] / 2)
    # The last would overflow float32.
    faulty = np.vstack([X[0] / 2, X[1] * 100, X[2] * np.nan, X[3] * 1e17])
    for method in (fitted.predict, fitted.predict_proba, fitted.predict_set):
        with pytest.warns(kg.UnfamiliarRowsWarning, match="3 of 4, at positions 1, 2, 3") as seen:
            method(faulty)
        assert [warning.filename for warning in seen] == [__file__]


def test_rows_of_rare_categories_are_familiar():
    X = sparse.eye_array(1_000, format="csr")[np.random.default_rng(0).integers(1_000, size=6_300)]
    assert flagged(quick("channels(1000)", X[:6_000]), X[6_000:]) <= 0.1
