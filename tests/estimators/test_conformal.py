"""Intervals and sets hold the truth as often as they say."""

import numpy as np
import pytest
from scipy import stats

import keras_geo as kg
from keras_geo.estimators._conformal import Conformal, HeldOut, effective_size, nested_errors
from keras_geo.linear import Quantities, blend
from keras_geo.ridge import TrainingSet
from tests.support import normal
from tests.tables import people, shifted

pytestmark = pytest.mark.filterwarnings("ignore::keras_geo.UnfamiliarRowsWarning")
QUICK = {"paths": "plain", "width": 0.05, "random_state": 0}


def covered(intervals, y):
    return np.mean((intervals[..., 0] <= y) & (y <= intervals[..., 1]), axis=0)


def test_intervals_have_the_width_of_each_targets_noise():
    X, noise = normal(3000, 5), np.array([0.1, 3])
    y = X[:, :2] * [1, 10] + normal(3000, 2, seed=1) * noise
    fitted = kg.GeoRegressor(**QUICK).fit(X[:600], y[:600])
    for coverage in (0.5, 0.9):
        intervals = fitted.predict_interval(X[600:], coverage)
        assert intervals.shape == (2400, 2, 2)
        np.testing.assert_allclose(covered(intervals, y[600:]), coverage, atol=0.04)
        widths = 2 * stats.norm.isf((1 - coverage) / 2) * noise
        np.testing.assert_allclose(np.diff(intervals[0]).ravel(), widths, rtol=0.15)
    assert np.isinf(fitted.predict_interval(X[:1], 0.999)).all()
    for wrong in (90, 0, 1, "0.9", np.nan):
        with pytest.raises(ValueError, match=r"such as 0\.9 for 90%"):
            fitted.predict_interval(X[:1], wrong)


def test_sets_hold_the_true_class_of_each_target():
    X, y = shifted(3000, 6, 3, gap=1.5)
    y = np.column_stack([y, X[:, 5] + normal(3000, seed=1) > 0])
    fitted = kg.GeoClassifier(**QUICK).fit(X[:600], y[:600])
    for sets, truth, classes in zip(fitted.predict_set(X[600:]), y[600:].T, (3, 2), strict=True):
        assert (sets.shape, sets.dtype) == ((2400, classes), bool)
        assert 0.87 < sets[np.arange(2400), truth].mean() < 0.94
        assert sets.sum(1).mean() < 0.8 * classes


def test_groups_give_intervals_that_hold_for_new_people():
    (X, _, groups), (new, _, others) = people(30, 5), people(300, 1, seed=3)
    y, truth = normal(30, seed=5)[groups], normal(300, seed=6)[others]
    apart, leaky = (kg.GeoRegressor(**QUICK).fit(X, y, groups=g) for g in (groups, None))
    assert covered(apart.predict_interval(new), truth) > 0.85
    assert covered(leaky.predict_interval(new), truth) < 0.7


def test_time_order_gives_intervals_for_the_errors_of_late_rows():
    X = normal(600, 3)
    y = X[:, 0] + normal(600, seed=1) * np.where(np.arange(600) < 100, 0.01, 1)
    fitted = kg.GeoRegressor(time_ordered=True, **QUICK).fit(X[:200], y[:200])
    assert covered(fitted.predict_interval(X[200:]), y[200:]) > 0.85


def test_the_choice_of_the_blend_does_not_narrow_the_intervals():
    """Paths of mere noise, of which some fit 40 held-out rows by chance."""
    rows, found = np.arange(40), []
    splits = [(np.delete(rows, held), held) for held in np.split(rows, 10)]
    for seed in range(30):
        targets = Quantities(normal(40, 1, seed=seed).astype(float), rows)
        training = TrainingSet(targets.scores(rows), np.ones(40), splits)
        paths = list(normal(60, 40, 1, seed=100 + seed).astype(float))
        shares, scale = blend(paths, training), targets.statistics.scale
        nested = nested_errors(paths, training, targets, 60) / scale
        naive = np.tensordot(shares, paths, 1) - training.scores
        found.append([np.mean(nested**2), np.mean(naive**2), 1 + shares @ shares])
    nested, naive, true = np.mean(found, axis=0)
    assert naive < 0.7 * true
    assert nested == pytest.approx(true, rel=0.1)


def test_heavier_rows_count_for_more():
    errors, weights = np.repeat([1.0, 2.0], 500)[:, None], np.repeat([20.0, 1.0], 500)
    held = HeldOut(np.arange(1000), errors)
    assert [Conformal.of(held, w, None).limit(0.9) for w in (weights, weights**0)] == [1, 2]


def test_values_that_their_group_decides_are_worth_one_for_each_group():
    groups = np.repeat(np.arange(50), 8)
    assert effective_size(normal(50)[groups], groups) == pytest.approx(50)
    assert effective_size(normal(400), groups) > 300


def test_a_network_says_why_it_has_no_intervals(monkeypatch):
    monkeypatch.setattr("keras_geo.estimators._network._MOST_EPOCHS", 3)
    X = normal(20, 8)
    fitted = kg.GeoRegressor("line(8)", paths="network", depth=1, random_state=0).fit(X, X[:, 0])
    assert fitted.unfamiliarity(X * 100).min() > 1
    with pytest.raises(ValueError, match="no row is held out"):
        fitted.predict_interval(X)
