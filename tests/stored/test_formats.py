"""What any release stored opens here, and gives the answers that it gave then."""

import json
import shutil
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_geo as kg
from keras_geo._formats import FORMAT_VERSION
from keras_geo.saving import read_version
from tests.stored.answers import answers

FOLDERS = [Path(__file__).parent / f"format{n}" for n in range(1, FORMAT_VERSION + 1)]


def config_of(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("config.json").decode()


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_files_give_their_stored_answers(folder):
    found, expected = dict(answers(folder)), np.load(folder / "answers.npz")
    assert found.keys() == set(expected)
    for name, values in found.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(values, expected[name], 1e-3, 1e-3, err_msg=name)
        else:
            np.testing.assert_array_equal(values, expected[name], name)


def test_an_estimator_in_format_1_says_what_it_lacks(tmp_path):
    kg.save(kg.load(FOLDERS[0] / "classifier.kgeo"), tmp_path / "saved again.kgeo")
    classifier = kg.load(tmp_path / "saved again.kgeo")
    regressor = kg.load(FOLDERS[0] / "regressor.kgeo")
    for method in (classifier.unfamiliarity, classifier.predict_set, regressor.predict_interval):
        with pytest.raises(ValueError, match=r"format 1.*Fit it again"):
            method(np.ones((1, method.__self__.n_features_in_)))


def test_every_layer_and_loss_is_in_a_stored_file():
    configs = "".join(config_of(path) for folder in FOLDERS for path in folder.glob("*.keras"))
    names = [name for name in keras.saving.get_custom_objects() if name.startswith("keras_geo>")]
    assert len(names) > 15
    assert [name for name in names if f'"{name}"' not in configs] == []


@pytest.mark.parametrize("name", ["sensors", "fixed_layers"])
def test_a_model_in_a_newer_format_is_refused(name, tmp_path):
    with (
        zipfile.ZipFile(FOLDERS[0] / f"{name}.keras") as old,
        zipfile.ZipFile(tmp_path / "new.keras", "w") as new,
    ):
        for member in old.namelist():
            new.writestr(member, old.read(member).replace(b'"version": 1,', b'"version": 999,'))
    with pytest.raises(ValueError, match=r"format 999.*Upgrade"):
        keras.models.load_model(tmp_path / "new.keras")


def test_a_folder_in_a_newer_format_is_refused(tmp_path):
    version = shutil.copytree(FOLDERS[0] / "command_line" / "1", tmp_path / "1")
    (version / "fit.json").write_text(json.dumps({"version": 999}))
    with pytest.raises(ValueError, match=r"format 999.*Upgrade"):
        read_version(tmp_path)
