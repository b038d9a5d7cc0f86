"""Tables on which a careless default is badly wrong."""

import tracemalloc

import keras
import numpy as np
import pandas as pd
import pyarrow
import pytest
import sklearn
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline

import keras_geo as kg
from keras_geo._data import _rows
from tests.support import normal, pathways, star
from tests.tables import people, shifted, spectra

QUICK = {"width": 0.1, "random_state": 0}


def test_a_yes_or_no_column_is_learned():
    X = np.repeat([0.0, 1.0], 100)[:, None]
    y = X[:, 0].astype(int) ^ np.isin(np.arange(200), [3, 150])
    assert kg.GeoClassifier(**QUICK).fit(X, y).score(X, y) == 0.99


@pytest.mark.parametrize("coding", [np.arange(3.0)[:, None], np.eye(3), normal(3, 20)])
def test_doses_get_their_true_chances(coding):
    y = np.concatenate([np.arange(100) < count for count in (5, 50, 95)])
    fitted = kg.GeoClassifier(**QUICK).fit(np.repeat(coding, 100, axis=0), y)
    np.testing.assert_allclose(fitted.predict_proba(coding)[:, 1], [0.05, 0.5, 0.95], atol=0.03)


@pytest.mark.parametrize("columns", [1, 2, 30])
@pytest.mark.parametrize(
    "options", [{}, {"groups": np.arange(80) % 7}, {"cv": [(range(50), range(50, 80))]}]
)
def test_repeated_measurements_do_not_leak(columns, options):
    X = np.tile(normal(40, columns), (2, 1))
    y = np.tile(normal(40, seed=1), 2) + 0.05 * normal(80, seed=2)
    errors = kg.compare(X, y, baselines=False, width=0.1, **options).table["error"]
    assert errors["keras_geo"] > 0.8 * errors["no features"]
    assert kg.GeoRegressor(**QUICK).fit(X, y).paths_["loss"].min() > 0.7


def one_hot(rows, columns, seed):
    rng = np.random.default_rng(seed)
    X = sparse.csr_array(
        (np.ones(rows), (range(rows), rng.integers(columns, size=rows))), (rows, columns)
    )
    return X, X @ normal(columns) + rng.normal(0, 0.1, rows)


@pytest.mark.parametrize("rows", [800, 801, 3_000])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_array.toarray])
def test_one_row_more_than_the_sample_is_no_cliff(rows, form, monkeypatch):
    monkeypatch.setattr(_rows, "_SAMPLED_ROWS", 800)
    (X, y), (new, truth) = one_hot(rows, 300, 1), one_hot(2_000, 300, 2)
    fitted = kg.GeoRegressor("neighbors", **QUICK).fit(form(X), y)
    ridge = RidgeCV(np.logspace(-3, 1, 5)).fit(X.toarray(), y).score(new.toarray(), truth)
    assert fitted.score(form(new), truth) > ridge - 0.015


@pytest.mark.slow
def test_row_8001_does_not_ruin_a_default_fit():
    (X, y), (new, truth) = one_hot(8_001, 3_000, 1), one_hot(4_000, 3_000, 2)
    assert kg.GeoRegressor(random_state=0).fit(X, y).score(new, truth) > 0.9


def test_probabilities_are_calibrated_for_the_heads_of_all_rows(monkeypatch):
    monkeypatch.setattr(_rows, "_SAMPLED_ROWS", 1_500)
    X = normal(22_000, 500)
    y = X.sum(axis=1) / 10 + np.random.default_rng(1).logistic(size=len(X)) > 0
    fitted = kg.GeoClassifier(kg.Groups({"all": range(500)}), paths="plain", **QUICK)
    tracemalloc.start()
    probabilities = fitted.fit(X[:20_000], y[:20_000]).predict_proba(X[20_000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    right = np.mean(probabilities.argmax(axis=1) == y[20_000:])
    assert right > 0.76
    assert probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.04)
    assert peak < 400e6


@pytest.mark.parametrize(
    "column",
    [np.eye(100)[7] * 1e-4, np.eye(100)[7] * 0.1, 5 + 1e-9 * normal(100, seed=5).astype(float)],
)
def test_a_nearly_constant_column_is_not_amplified(column):
    X = np.c_[normal(100, 9), column]
    y, new = X[:, 0] + 0.1 * normal(100, seed=1), X[:20] + np.eye(10)[9]
    network = kg.build_model(star(10), 2, adapt_to=(X, y), seed=0)
    network.optimizer.learning_rate = 0.01
    network.fit(X, y, epochs=30, verbose=0)
    np.testing.assert_allclose(
        kg.GeoRegressor(**QUICK).fit(X, y).predict(new), new[:, 0], atol=0.25
    )
    np.testing.assert_allclose(network(new), network(X[:20]), atol=0.6)


def test_a_column_in_small_units_still_counts():
    X = normal(200, 10) * np.r_[1e-6, np.ones(9)]
    assert kg.GeoRegressor(**QUICK).fit(X[:100], X[:100, 0]).score(X[100:], X[100:, 0]) > 0.99


def test_an_offset_that_float32_cannot_hold_is_refused_by_name():
    X, signal = pd.DataFrame(normal(80, 3), columns=list("abc")), normal(80, seed=1).astype(float)
    late = 1.7e9 + 100 * signal
    for table, y, named in [
        (X.assign(time=late), signal, "'time' of X"),
        (X.assign(time=late.astype(np.int64)), signal, "'time' of X"),
        (X.assign(lat=52 + 1e-6 * signal), signal, "'lat' of X"),
        (X, late, "of y"),
    ]:
        with pytest.raises(ValueError, match=f"{named} varies.*Subtract the offset"):
            kg.GeoRegressor().fit(table, y)
        with pytest.raises(ValueError, match=f"{named} varies.*Subtract the offset"):
            kg.build_model(kg.Line(table.shape[1]), 1, adapt_to=(table, y))
    assert (
        kg.GeoRegressor(**QUICK).fit(t := X.assign(time=late - 1.7e9), signal).score(t, signal)
        > 0.98
    )


@pytest.mark.parametrize("seed", range(12))
def test_noise_gives_no_confidence(seed):
    X, y = normal(540, 500, seed=seed), np.random.default_rng(seed).integers(2, size=40)
    fitted = kg.GeoClassifier(width=0.25, random_state=seed).fit(X[:40], y)
    assert np.mean(fitted.predict_proba(X[40:]).max(axis=1) > 0.9) < 0.01


def test_a_clear_signal_in_as_few_rows_does():
    X, y = shifted(140, 500, gap=6)
    probabilities = kg.GeoClassifier(**QUICK).fit(X[:40], y[:40]).predict_proba(X[40:])
    assert np.mean(probabilities[np.arange(100), y[40:]] > 0.9) > 0.7


def test_a_balanced_decision_moves_no_probability():
    X = normal(600, 2)
    y = X[:, 0] + normal(600, seed=1) > 1
    usual, balanced = (
        kg.GeoClassifier(decision=d, **QUICK).fit(X, y) for d in ("probable", "balanced")
    )
    np.testing.assert_array_equal(usual.predict_proba(X), balanced.predict_proba(X))
    np.testing.assert_array_equal(balanced.predict(X), usual.predict_proba(X)[:, 1] > y.mean())


def test_nothing_crosses_a_detector_gap():
    X, y = spectra(120)
    line = kg.Line.from_positions(np.r_[np.arange(60), 200 + np.arange(60)])
    offset = 5 * normal(120, 1, seed=1) * (np.arange(120) >= 60)
    fitted = kg.GeoRegressor(line, preprocessing="derivative", **QUICK).fit(X, y)
    np.testing.assert_allclose(fitted.predict(X + offset), fitted.predict(X), atol=0.05)
    model = kg.GeoRegressor(line, paths="geometric", preprocessing=None, **QUICK).fit(
        X, normal(120)
    )
    wired = [w for m in (model.model_, model.node_model_) for w in m.layers if hasattr(w, "wiring")]
    assert wired
    for layer in wired:
        assert (
            sparse.csgraph.connected_components(
                layer.wiring.to_scipy() @ layer.wiring.to_scipy().T
            )[0]
            >= 2
        )


def test_a_search_passes_groups_to_the_inner_splits():
    X, y, groups = people(24)
    search = GridSearchCV(Pipeline([("geo", kg.GeoClassifier(**QUICK))]), {}, cv=GroupKFold(3))
    search.fit(X, y, groups=groups, geo__groups=groups)
    assert search.best_estimator_["geo"].paths_["loss"].min() > 0.7
    if not sklearn.__version__.startswith("1.3."):
        with sklearn.config_context(enable_metadata_routing=True):
            search = GridSearchCV(kg.GeoClassifier(**QUICK), {}, cv=GroupKFold(3))
            assert search.fit(X, y, groups=groups).best_estimator_.paths_["loss"].min() > 0.7


def test_a_geometry_that_saw_the_target_flatters_nothing():
    X, y = normal(60, 1_500), np.arange(60) % 2
    shaped = kg.from_mapper(X, y, lens="target")
    for geometry in (shaped, kg.from_neighbors(X, y)):
        with pytest.raises(ValueError, match="learned with `y`"):
            cross_val_score(kg.GeoClassifier(geometry, **QUICK), X, y)
    with pytest.warns(UserWarning, match="targets shaped this geometry"):
        paths = kg.GeoClassifier(shaped, **QUICK).fit(X, y).paths_
    assert not paths["geometric"].any()
    assert paths["loss"].min() > 0.7


def test_other_names_never_fall_back_to_position():
    X, y = shifted(columns=15)
    frame = pd.DataFrame(X).add_prefix("other")
    with pytest.raises(ValueError, match="lacks 15 of the geometry's features"):
        kg.GeoClassifier(pathways()).fit(frame, y)
    with pytest.raises(ValueError, match="lacks 15 of the geometry's features"):
        kg.build_model(pathways(), 1, adapt_to=frame)


def test_an_arrow_table_is_read_as_a_frame():
    X, y = shifted()
    frame = pd.DataFrame(X).add_prefix("c")
    first, second = (kg.GeoClassifier(**QUICK).fit(t, y) for t in (frame, pyarrow.table(frame)))
    assert second.feature_names_in_.tolist() == list(frame)
    reversed_table = pyarrow.table(frame.iloc[:, ::-1])
    np.testing.assert_array_equal(second.predict_proba(reversed_table), first.predict_proba(frame))


def test_half_precision_as_the_default_type_costs_no_digits():
    X, policy = normal(40, 5) + 1e3, keras.config.dtype_policy()
    keras.config.set_floatx("float16")
    keras.config.set_dtype_policy("float16")
    try:
        fitted = kg.GeoRegressor("line(5)", **QUICK).fit(X, X[:, 0])
        network = kg.build_model("line(5)", 1, adapt_to=(X, X[:, 0]))
        assert fitted.score(X, X[:, 0]) > 0.999
        assert fitted.model_.input.dtype == network.input.dtype == "float32"
        assert np.isfinite(network.fit(X, X[:, 0], epochs=2, verbose=0).history["loss"]).all()
    finally:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy(policy)
