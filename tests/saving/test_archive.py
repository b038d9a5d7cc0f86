"""What `save` writes, `load` gives back whole; anything else is refused."""

import itertools
import json
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest

import keras_geo as kg
from tests.tables import shifted


@pytest.mark.parametrize(
    "estimator",
    [
        kg.GeoClassifier(kg.Line(12), class_weight={"ill": 2, "well": 1}, width=0.1),
        kg.GeoRegressor(kg.Mapper(resolution=3), preprocessing=["clip"], width=0.1),
    ],
    ids=["classifier", "regressor"],
)
def test_an_estimator_keeps_its_answers_names_and_parameters(estimator, tmp_path):
    X, y = shifted()
    X = pd.DataFrame(X, columns=list("abcdefghijkl"))
    y = (
        np.array(["ill", "well"], object)[y]
        if hasattr(estimator, "class_weight")
        else X[["a", "b"]]
    )
    kg.save(estimator.fit(X, y), tmp_path / "e.kgeo")
    loaded = kg.load(tmp_path / "e.kgeo")
    assert repr(loaded) == repr(estimator)
    assert vars(loaded).keys() == vars(estimator).keys()
    bounds = "predict_set" if hasattr(estimator, "classes_") else "predict_interval"
    for method in ("predict", "transform", "unfamiliarity", bounds):
        np.testing.assert_array_equal(
            getattr(loaded, method)(X.iloc[:, ::-1]), getattr(estimator, method)(X)
        )
    pd.testing.assert_frame_equal(kg.explain(loaded, X).nodes, kg.explain(estimator, X).nodes)
    pd.testing.assert_frame_equal(loaded.paths_, estimator.paths_)


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    kg.save(kg.Line(3), tmp_path / "g.kgeo")

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "writestr", full_disk)
    with pytest.raises(OSError, match="No space"):
        kg.save(kg.Line(4), tmp_path / "g.kgeo")
    assert kg.load(tmp_path / "g.kgeo") == kg.Line(3)
    assert [path.name for path in tmp_path.iterdir()] == ["g.kgeo"]


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        config = json.loads(archive.read("keras_geo.json"))
    change(config)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("keras_geo.json", json.dumps(config))
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda config: config.update(version=99), "format 99.*Upgrade"),
        (lambda config: config["geometry"].update(kind="os.system"), "damaged"),
        (lambda config: config["geometry"].pop("links"), "damaged"),
        (lambda config: config["geometry"]["sizes"].update(shape=[10**6, 10**6]), "limit"),
        (lambda config: config["geometry"]["links"]["factors"][0].update(shape=[2, 9]), "indices"),
        (lambda config: config["geometry"].update(feature_names=["a"]), "1 `feature_names`"),
        (lambda config: config["geometry"].update(sizes=config["geometry"]["coords"]), "differ"),
    ],
)
def test_a_newer_or_inconsistent_file_is_refused(change, message, tmp_path):
    kg.save(kg.Points(np.eye(4)), tmp_path / "g.kgeo")
    with pytest.raises(ValueError, match=message):
        kg.load(rewritten(tmp_path / "g.kgeo", change))


def test_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / "g.kgeo"
    kg.save(kg.Line(3), path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="damaged"):
        kg.load(path)


@pytest.mark.parametrize("part", ["familiarity", "conformal"])
def test_limits_from_another_model_are_refused(part, tmp_path):
    (X, y), path = shifted(20, 4), tmp_path / "e.kgeo"
    fitted = kg.GeoRegressor(paths="plain", width=0.01).fit(X, y)
    other = kg.GeoRegressor(paths="plain", width=0.01).fit(X[:, :3], X[:, :2])
    setattr(fitted, f"{part}_", getattr(other, f"{part}_"))
    kg.save(fitted, path)
    with pytest.raises(ValueError, match=r"not fit the stored model.*damaged"):
        kg.load(path)


def test_any_flipped_byte_gives_the_geometry_or_one_message(tmp_path):
    path = tmp_path / "g.kgeo"
    kg.save(kg.Line(3), path)
    whole, refused = path.read_bytes(), 0
    for place, flip in itertools.product(range(len(whole)), (1, 128, 255)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ flip]) + whole[place + 1 :])
        try:
            assert kg.load(path) == kg.Line(3)
        except ValueError as error:
            refused += 1
            assert "damaged" in str(error)  # noqa: PT017
    assert refused > len(whole)


@pytest.mark.parametrize(
    "layer",
    [
        lambda: keras.layers.Lambda(keras.activations.relu),
        lambda: keras.layers.TimeDistributed(keras.layers.Dense(1)),
        lambda: keras.Sequential([keras.layers.Dense(1)]),
    ],
)
def test_a_layer_that_keras_geo_never_writes_is_refused(layer, tmp_path):
    fitted = kg.GeoRegressor(width=0.01).fit(*shifted())
    nodes = fitted.node_model_
    fitted.node_model_ = keras.Model(nodes.input, layer()(nodes.output), name=nodes.name)
    kg.save(fitted, tmp_path / "e.kgeo")
    with pytest.raises(ValueError, match="never writes"):
        kg.load(tmp_path / "e.kgeo")
