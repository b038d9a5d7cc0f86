"""Every kernel, exported by Keras to ONNX and to LiteRT, matches `predict`."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_geo as kg
from keras_geo.layers.bands import BandCovariance, Tangent
from keras_geo.layers.shapelets import Shapelets
from tests.saving.test_export import MODELS
from tests.support import assert_all_close, needs_tensorflow, normal
from tests.tables import motifs

pytestmark = [pytest.mark.slow, needs_tensorflow]


def series_estimator():
    estimator = kg.GeoClassifier("line(48)", paths="geometric", width=0.05, random_state=0)
    return estimator.fit(*motifs(30, 48)).model_


def bands_and_shapelets():
    x = keras.Input((40, 2), name="features")
    bands = BandCovariance(0.25, 2)(x)
    bands = Tangent(np.tile(np.eye(2), (bands.shape[1], 1, 1)))(bands)
    shapelets = Shapelets(normal(5, 2, 3), np.ones((2, 3)), np.zeros(3), 1e-4)(x)
    return keras.Model(x, keras.layers.Concatenate()([keras.layers.Flatten()(bands), shapelets]))


@pytest.fixture(
    params=[*MODELS.values(), series_estimator, bands_and_shapelets],
    ids=[*MODELS, "estimator", "bands"],
)
def case(request):
    model = request.param()
    x = normal(7, *model.input_shape[1:])
    if {"impute", "interpolation"} & {layer.name for layer in model.layers}:
        x[0, 0] = np.nan
    return model, x, model.predict(x, verbose=0)


def test_onnx(case, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model, x, expected = case
    model.export(tmp_path / "model.onnx", format="onnx", verbose=False)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for batch in (1, 7):
        assert_all_close(session.run(None, {"features": x[:batch]}), [expected[:batch]])


def test_litert(case, tmp_path):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    model, x, expected = case
    model.export(str(tmp_path / "model.tflite"), format="litert", verbose=False)
    run = litert.Interpreter(str(tmp_path / "model.tflite")).get_signature_runner()
    [name] = run.get_input_details()
    for batch in (1, 7):
        assert_all_close(run(**{name: x[:batch]}).values(), [expected[:batch]])


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.findall(r"```py\n(.*?)```", page, re.DOTALL)[0], names := {"kg": kg, "np": np})
    assert_all_close(
        [names["from_onnx"], names["from_litert"]], [names["model"](names["rows"])] * 2
    )
