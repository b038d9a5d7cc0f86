"""Series of unequal length, and targets of any shape."""

import numpy as np
import pytest

import keras_geo as kg
from keras_geo.estimators import Equalizer
from tests.support import assert_all_close, needs_tensorflow, normal


def recordings(count, seed=0):
    """Two channels, 30 to 60 steps long. The class is the frequency, whatever the length."""
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    steps = [np.arange(length) + 9 * random.random() for length in random.integers(30, 61, count)]
    waves = [np.sin(own * (0.7 + 0.2 * label)) for own, label in zip(steps, y, strict=True)]
    return [wave + random.normal(0, 0.3, (2, len(wave))) for wave in waves], y


@pytest.fixture(scope="module")
def fitted():
    return kg.GeoClassifier(width=0.25, random_state=0).fit(*recordings(40))


@pytest.mark.parametrize("length", [1, 4, 9, 20])
def test_a_series_is_stretched_and_repeated(length):
    series = normal(length)
    [views, _] = Equalizer(9, (None,)).read([series, normal(25)])
    stretched = np.interp(np.linspace(0, length - 1, 9), np.arange(length), series)
    np.testing.assert_allclose(views.T, [stretched, np.resize(series, 9)], atol=1e-5)


def test_series_of_any_length_are_predicted_and_stored(fitted, tmp_path):
    new, truth = recordings(60, seed=1)
    assert fitted.score(new, truth) > 0.95
    kg.save(fitted, tmp_path / "e.kgeo")
    again = kg.load(tmp_path / "e.kgeo").predict_proba(new[:1])
    assert_all_close([again], [fitted.predict_proba(new)[:1]])


@needs_tensorflow
def test_an_export_takes_series_padded_to_any_length(fitted, tmp_path):
    import tensorflow as tf

    new = recordings(4, seed=1)[0]
    new[0] = np.hstack([new[0]] * 3)[:, :80]
    padded = [np.pad(x, [(0, 0), (0, 80 - x.shape[1])], constant_values=np.nan) for x in new]
    saved = tf.saved_model.load(kg.export(fitted, tmp_path))
    found = saved.serve(np.float32(padded))["probabilities"]
    assert_all_close([found], [fitted.predict_proba(new)])


def test_other_shapes_are_refused(fitted):
    with pytest.raises(ValueError, match=r"Series 1 of X has shape \(40, 2\)"):
        fitted.predict([normal(2, 40), normal(40, 2)])
    with pytest.raises(ValueError, match="length only"):
        kg.GeoClassifier().fit([normal(2, 40), normal(3, 50)], [0, 1])
    with pytest.raises(ValueError, match="cannot describe"):
        kg.GeoClassifier("mapper").fit([normal(40), normal(50)], [0, 1])


def test_targets_keep_their_shape():
    X = normal(80, 6)
    y = X.reshape(80, 3, 2) * [1, 100]
    regressor = kg.GeoRegressor("channels(6)", width=0.1, random_state=0).fit(X[:60], y[:60])
    np.testing.assert_allclose(regressor.predict(X[60:]) / [1, 100], y[60:] / [1, 100], atol=0.05)
    assert regressor.score(X[60:], y[60:]) > 0.99
    assert regressor.model_.output_shape == (None, 3, 2)
    assert regressor.predict_interval(X[60:]).shape == (20, 3, 2, 2)
