"""`compare` finds a geometry that is there, and nothing where there is nothing."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit

import keras_geo as kg
from keras_geo.estimators import _choice
from keras_geo.evaluate import _baselines
from keras_geo.evaluate._comparison import _verdict
from keras_geo.evaluate._intervals import Interval
from keras_geo.evaluate._scoring import Scorer
from tests.support import normal
from tests.tables import motifs, people, shifted

QUICK = {"width": 0.1, "cv": 3}


def test_a_planted_geometry_helps():
    result = kg.compare(*motifs(90, 200), geometry="circle(200)", width=0.1)
    assert result.verdict == "helps"
    assert str(result).endswith("helps.")
    assert set(result.table.index) >= {
        "dense net",
        "ridge",
        "logistic",
        "lasso",
        "PLS",
        "SVM",
        "trees",
    }
    assert result.table["error"].idxmin() == "keras_geo"


def test_a_geometry_that_means_nothing_does_not():
    X = normal(150, 16)
    result = kg.compare(
        X, X @ normal(16, seed=1) + normal(150, seed=2) / 3, geometry="line(16)", **QUICK
    )
    assert (result.verdict, result.metric) == ("does not help", "RMSE")
    assert (
        result.table.loc[["keras_geo", "ridge", "lasso", "PLS"], "error"].between(0.25, 0.5).all()
    )


def test_random_labels_score_at_chance_though_the_lens_sees_them():
    X, y = normal(90, 300), np.arange(90) % 2
    result = kg.compare(X, y, geometry=kg.Mapper(lens="target"), **QUICK)
    assert result.table["error"].between(35, 65).all()
    assert result.verdict != "helps"
    assert "not clearly better than a guess" in result.summary


def test_groups_and_copies_of_a_row_stay_on_one_side():
    X, y, groups = people(30)

    def error(*data, **more):
        return kg.compare(*data, baselines=False, **QUICK, **more).table["error"].iloc[0]

    assert error(X, y) < 10
    assert error(X, y, groups=groups) > 30
    assert error(np.repeat(X[::6], 4, axis=0), np.repeat(y[::6], 4)) > 30
    with pytest.raises(ValueError, match="both sides"):
        kg.compare(X, y, groups=groups, cv=list(KFold(3, shuffle=True, random_state=0).split(X)))


def test_the_geometry_is_learned_from_each_folds_training_rows(monkeypatch):
    seen = []
    monkeypatch.setattr(_choice, "from_neighbors", lambda X: seen.append(X) or kg.from_neighbors(X))
    X, y = shifted()
    kg.compare(X, y, geometry="neighbors", cv=TimeSeriesSplit(2), baselines=False, width=0.1)
    assert [table.rows.tolist() for table in seen] == [X[:20].tolist(), X[:40].tolist()]


@pytest.mark.parametrize("learn", [kg.from_mapper, kg.from_neighbors, kg.discover])
def test_a_geometry_that_was_given_the_labels_is_refused(learn):
    X, y = shifted()
    assert not learn(X).saw_target
    assert (learn(X, y) * kg.Line(2)).saw_target
    with pytest.raises(ValueError, match="learned with `y`"):
        kg.compare(X, y, geometry=learn(X, y))


def test_uneven_classes_count_alike_and_workers_change_nothing():
    X, y = shifted(90, classes=9)
    X, y = pd.DataFrame(X, columns=list("abcdefghijkl")), np.where(y == 0, "rare", "common")
    result, parallel = (kg.compare(X, y, baselines=False, n_jobs=jobs, **QUICK) for jobs in (1, 2))
    assert result.metric == "balanced error, %"
    assert result.table.loc["no features", "error"] == pytest.approx(50)
    pd.testing.assert_frame_equal(result.table, parallel.table)


def test_the_interval_is_nadeau_and_bengios():
    y, splits = np.arange(500) % 2, list(KFold(5).split(range(500)))
    wrong = np.arange(500) % 100 < np.repeat([5, 30, 10, 40, 15], 100)
    half = stats.t.ppf(0.975, 4) * np.sqrt((1 / 5 + 1 / 4) * np.var([5, 30, 10, 40, 15], ddof=1))
    assert Scorer(y, splits, None, balanced=False).difference(y ^ wrong, y) == pytest.approx(
        (20, 20 - half, 20 + half)
    )


def test_the_shortcuts_in_the_baselines_equal_the_plain_models():
    X, new, y = (
        normal(*shape, seed=i).astype(float) for i, shape in enumerate([(30, 90), (5, 90), (30, 1)])
    )
    y, folds = y + X[:, :5].sum(1, keepdims=True), list(KFold(3).split(X))
    problem = _baselines.Problem(X, y, False, folds, 0)
    for baseline, model, grid in [
        (_baselines._pls, PLSRegression(scale=False), {"n_components": range(1, 19)}),
        (_baselines._ridge, Ridge(), {"alpha": 90 * np.logspace(2, -7, 10)}),
    ]:
        plain = GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=folds).fit(X, y)
        [(loss, predict)] = baseline(problem, new)
        assert loss == pytest.approx(-10 * plain.best_score_)
        np.testing.assert_allclose(predict().ravel(), plain.predict(new).ravel(), atol=1e-4)


@pytest.mark.parametrize(
    ("y", "metric"),
    [
        (np.arange(60) % 15 + 20, "RMSE"),
        (np.arange(60) % 15, "error, %"),
        (np.arange(60) % 3 * 4, "error, %"),
    ],
)
def test_whole_numbers_are_ages_or_classes_and_constant_columns_are_no_trouble(y, metric):
    assert kg.compare(np.ones((60, 3)), y, cv=2, groups=range(60), width=0.1).metric == metric


def test_splits_that_cannot_work_are_explained():
    X, y = shifted()
    with pytest.raises(ValueError, match="class 7 has one row"):
        kg.compare(X, np.append(y[1:], 7))
    with pytest.raises(ValueError, match="Every group goes on"):
        kg.compare(X, y, groups=np.arange(60) % 3, time_ordered=True)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_baselines_may_take_logarithms_of_counts(form):
    X = np.exp(2 * normal(120, 4)).astype(float)
    y = np.log1p(4 * X[:, :1] / np.median(X))
    problem = _baselines.Problem(form(X[:80]), y[:80], False, list(KFold(2).split(y[:80])), 0)
    found = dict(_baselines.predict_baselines(problem, form(X[80:])))
    assert np.abs(found["ridge"] - y[80:]).max() < 0.2


def test_class_weights_go_by_the_users_labels():
    X, y = normal(60, 3), np.array([1, 2, 2, 2] * 15)
    weights = {1: 1_000, 2: 1}
    options = {**QUICK, "cv": [(range(40), [40, 44])]}
    result = kg.compare(X, y, baselines=False, class_weight=weights, **options)
    assert result.table["error"].iloc[0] == 0


@pytest.mark.parametrize("grouped", [False, True])
def test_random_quantities_score_no_better_than_a_guess(grouped):
    X, _, groups = people(40, 3)
    X, groups = (X, groups) if grouped else (X[::3], None)
    y = normal(40, seed=5)[groups if grouped else slice(None)]
    errors = kg.compare(X, y, groups=groups, baselines=False, **QUICK).table["error"]
    assert errors["keras_geo"] > 0.9 * errors["no features"]


def test_a_rare_class_is_scored():
    X, y = shifted(12_000, 4, gap=8)
    y[[5, 3_001, 7_003, 11_000]] = 2
    errors = kg.compare(X, y, geometry="line(4)", baselines=False, width=0.02).table["error"]
    assert errors["no features"] == pytest.approx(200 / 3)
    assert 30 < errors["keras_geo"] < 40


@pytest.mark.parametrize("counts", [(15, 7), (11, 11), (9, 5, 4)])
def test_a_guess_scores_chance(counts):
    y = np.repeat(range(len(counts)), counts)
    table = kg.compare(normal(len(y), 3), y, baselines=False, width=0.02).table
    assert table.loc["no features", "error"] == pytest.approx(100 - 100 / len(counts))


def test_intervals_on_six_rows_are_possible():
    table = kg.compare(*shifted(6, 3, gap=9), baselines=False, width=0.02).table
    assert table[["low", "high"]].stack().between(0, 100).all()
    assert table[["difference_low", "difference_high"]].stack().between(-100, 100).all()


def test_too_few_rows_cannot_tell_what_more_rows_can():
    X, y = motifs(90)
    result = kg.compare(X[:10], y[:10], geometry="circle(96)", width=0.1)
    shuffled = result.table.loc["shuffled columns"]
    assert shuffled["difference_low"] < 0 < shuffled["error"] / 10 < shuffled["difference_high"]
    assert result.verdict == "cannot tell"


@pytest.mark.parametrize(
    ("gap", "verdict"),
    [
        ((5, 1, 9), "helps"),
        ((5, -1, 11), "cannot tell"),
        ((0, -3, 3), "cannot tell"),
        ((0, -1.9, 1.9), "does not help"),
        ((0.1, 0.05, 0.15), "does not help"),
    ],
)
def test_the_verdict_follows_the_documented_rule(gap, verdict):
    assert _verdict(Interval(*gap), shuffled=20, guess=50) == verdict


def test_a_table_of_settings_says_what_its_error_is_for():
    X = np.repeat(normal(4, 6), 10, axis=0)
    result = kg.compare(X, np.repeat([0, 1, 1, 0], 10), baselines=False, **QUICK)
    assert result.table.loc["keras_geo", "error"] == 0
    assert "repeat 4 settings" in result.summary


def test_joblibs_multiprocessing_backend_gives_the_same_table():
    X, y = shifted()
    expected = kg.compare(X, y, baselines=False, **QUICK).table
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        pd.testing.assert_frame_equal(kg.compare(X, y, baselines=False, **QUICK).table, expected)
