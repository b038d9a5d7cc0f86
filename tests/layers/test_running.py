"""The layers that measure their data in training, and those that use the order of nodes."""

import numpy as np
import pytest

import keras_geo as kg
from keras_geo.geometry import Layout
from keras_geo.layers.lattice import Jitter, Summary
from keras_geo.layers.preprocessing import Deviations, RunningStandardize
from keras_geo.preprocessing import interpolator
from tests.support import assert_all_close, normal


@pytest.mark.parametrize("axes", [(), (0,)])
@pytest.mark.parametrize("seed", range(3))
def test_running_statistics_are_those_of_all_the_rows_however_they_are_batched(axes, seed):
    X = 100 + normal(50, 4, 3, seed=seed) * np.arange(1, 4, dtype="float32")
    X[normal(*X.shape, seed=9) > 1.5] = np.nan
    layer = RunningStandardize(axes)
    for batch in np.split(X, np.sort(np.random.default_rng(seed).choice(range(1, 50), 6, False))):
        layer(batch, training=True)
    over = (0, *(axis + 1 for axis in axes))
    expected = (X - np.nanmean(X, over, keepdims=True)) / np.nanstd(X, over, keepdims=True)
    np.testing.assert_allclose(layer(X), expected, atol=1e-3)


def test_a_column_that_was_nearly_constant_is_held_to_the_limit():
    X, layer = normal(100, 2) * [1, 1e-6], RunningStandardize(limit=10)
    layer(X, training=True)
    assert np.asarray(layer(np.ones((1, 2))))[0, 1] == 10


def test_drifting_features_use_the_batch_and_a_lone_row_keeps_its_value():
    X, layer = 5 + normal(64, 3), RunningStandardize(drifts=True)
    assert_all_close([layer(X, training=True)], [(X - X.mean(0)) / X.std(0)], 1e-3)
    assert np.min(layer(np.full((1, 3), 7.0), training=True)) > 1


def test_positions_count_in_aligned_rows_and_in_white_noise_only():
    def weight(X):
        layer, X = Deviations(0.0, 5.0), ((X - X.mean()) / X.std())[..., None]
        return np.std(layer(X, training=True))

    waves = np.sin(np.arange(60) / 5 + np.random.default_rng(0).uniform(0, 2 * np.pi, (900, 1)))
    assert weight(waves) < 0.15
    assert weight(waves + 2 * np.sin(np.arange(60) / 9)) == pytest.approx(1, 0.01)
    assert weight(normal(900, 60)) == pytest.approx(5, 0.1)


def test_without_a_table_gaps_are_interpolated_linearly():
    X = normal(4, 30)
    X[:, [3, 4, 5, 20, 29]] = np.nan
    known = np.flatnonzero(~np.isnan(X[0]))
    expected = [np.interp(np.arange(30), known, row[known]) for row in X]
    assert_all_close([interpolator(Layout(kg.Line(30), (30,)))(X)], [expected], 1e-3)


@pytest.mark.parametrize("periodic", [False, True])
def test_jitter_moves_a_little_along_its_axis_and_only_in_training(periodic):
    places = np.indices((50, 3, 100)).transpose(1, 2, 3, 0).reshape(50, 300, 3).astype("float32")
    layer = Jitter((3, 100), [1], [periodic], seed=0)
    assert_all_close([layer(places)], [places], 0)
    moves = np.asarray(layer(places, training=True)) - places
    assert not moves[..., :2].any()
    assert (np.abs(moves[..., 2]).max() > 50) == periodic
    assert 5 < np.abs((moves[..., 2] + 50) % 100 - 50).max() <= 10
    assert len(np.unique(moves[..., 2], axis=0)) > 40


def test_a_summary_is_numpys():
    x = normal(2, 3 * 8, 5)
    cube = x.reshape(2, 3, 8, 5)
    means = cube.mean(2)
    expected = np.concatenate([means / np.sqrt(np.abs(means) + 1e-3), cube.max(2)], -1)
    assert_all_close([Summary((3, 8), [1])(x)], [expected.reshape(2, -1)])
    quarters = cube.reshape(2, 3, 4, 2, 5).mean(3).reshape(2, -1)
    assert_all_close([Summary((3, 8), [1], 4)(x)], [quarters])
