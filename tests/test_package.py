"""What importing the package needs, and what it refuses."""

import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest

import keras_geo as kg
from keras_geo._versions import check_versions
from tests.support import assert_all_close, cloud, normal, run_python


def test_numpy_1_under_a_tensorflow_that_crashes_on_it_is_refused(monkeypatch):
    monkeypatch.setattr(np, "__version__", "1.26.4")
    newer = SimpleNamespace(__name__="tensorflow", __version__="2.22.1")
    monkeypatch.setitem(sys.modules, "tensorflow", newer)
    with pytest.raises(ImportError, match=r"tensorflow 2.22.1 fails on NumPy 1.26.4.*pip install"):
        check_versions()


def test_a_model_trains_on_jax_without_tensorflow_and_opens_here(tmp_path):
    pytest.importorskip("jax")
    code = """
import sys
sys.modules["tensorflow"] = None
import keras, numpy as np, keras_geo
model, x = keras.models.load_model("model.keras"), np.load("x.npy")
model.fit(x, x[:, 0], verbose=0)
model.save("trained.keras")
np.save("y.npy", model.predict(x, verbose=0))
"""
    x, model = normal(8, 20), kg.build_model(cloud(20), 2, seed=0)
    model.save(tmp_path / "model.keras")
    np.save(tmp_path / "x.npy", x)
    run_python(code, cwd=tmp_path, KERAS_BACKEND="jax")
    model.fit(x, x[:, 0], verbose=0)
    trained = keras.models.load_model(tmp_path / "trained.keras")
    assert_all_close([trained(x), model(x)], [np.load(tmp_path / "y.npy")] * 2, 1e-3)
