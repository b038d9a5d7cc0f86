"""An estimator traces its model once, and the graph neither goes stale nor outlives the model."""

import gc
import pickle
import weakref

import numpy as np

import keras_geo as kg
from keras_geo.estimators import _running
from tests.support import normal


def test_one_graph_serves_every_call_and_follows_the_weights(monkeypatch):
    traces, traced = [], _running.traced
    monkeypatch.setattr(_running, "traced", lambda *args: traces.append(1) or traced(*args))
    X = normal(300, 6)
    fitted = kg.GeoRegressor("line(6)", width=0.05, random_state=0).fit(X, np.sin(X[:, 0]))
    X = X / 2
    together = fitted.predict(X)
    np.testing.assert_allclose(together, np.ravel(fitted.model_(X)), atol=1e-5)
    assert not traces
    alone = [fitted.predict(X[[k]])[0] for k in (0, 299)]
    np.testing.assert_allclose(alone, together[[0, -1]], atol=1e-6)
    np.testing.assert_array_equal(fitted.predict(X), together)
    assert len(traces) == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), together)

    bias = fitted.model_.get_layer("path_1").bias
    bias.assign(bias + 1)
    np.testing.assert_allclose(fitted.predict(X), np.ravel(fitted.model_(X)), atol=1e-5)
    assert np.all(fitted.predict(X) > together + 0.1)

    model = weakref.ref(fitted.model_)
    del fitted
    gc.collect()
    assert model() is None
