"""The command line, from a file to a served model."""

import errno
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import keras_geo as kg
from keras_geo import saving
from keras_geo_cli._options import cli
from tests.support import needs_tensorflow, normal, run_python
from tests.tables import people, shifted

pytestmark = needs_tensorflow

COMMAND = [sys.executable, "-m", "keras_geo_cli"]


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).stdout


def predictions(*arguments):
    return pd.read_csv(io.StringIO(invoke("predict", *arguments)))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with counts as genes by samples, labels in another order, and a fitted model."""
    folder, (X, y) = tmp_path_factory.mktemp("study"), shifted(20, 10, gap=6)
    samples = ["=cmd()", *(f"s{i}" for i in range(1, 20))]
    counts = pd.DataFrame(np.exp(X.T / 2 + 3).round(), [f"g{i}" for i in range(10)], samples)
    counts.to_csv(folder / "counts.csv", index_label="gene")
    labels = pd.DataFrame({"sample": samples, "state": np.array(["+ve", "well"])[y]})
    labels[::-1].to_csv(folder / "labels.csv", index=False)
    fit = ["fit", folder / "counts.csv", "--transpose", "--labels", folder / "labels.csv"]
    fit += ["--target", "state", "--out", folder / "model", "--quick"]
    return folder, fit, invoke(*fit), counts, y


def test_fit_says_what_it_read_and_show_repeats_it(study):
    folder, _, printed, *_ = study
    shown = invoke("show", folder / "model")
    for fact in (
        "20 rows and 10 features",
        "'state': +ve (10), well (10)",
        "Geometry: ",
        "error, %",
    ):
        assert fact in printed
        assert fact in shown


def test_predict_remembers_fit_and_every_stored_form_agrees(study):
    import tensorflow as tf

    folder, _, _, counts, y = study
    counts.iloc[::-1].T.assign(extra="note").T.to_csv(folder / "new.tsv", sep="\t")
    table = predictions(folder / "model", folder / "new.tsv")
    assert list(table)[:4] == ["sample", "prediction", "probability_+ve", "probability_well"]
    assert table["sample"].tolist()[:2] == ["'=cmd()", "s1"]
    assert table["prediction"].tolist() == np.array(["'+ve", "well"])[y].tolist()
    version = folder / "model" / "1"
    rows = counts.loc[json.loads((version / "assets.extra/features.json").read_text())].T.to_numpy(
        "f"
    )
    saved = tf.saved_model.load(version)
    served = saved.signatures["serving_default"](features=rows)["probabilities"]
    for chances in (served, keras.models.load_model(version / "model.keras")(rows)):
        np.testing.assert_allclose(chances, table.iloc[:, 2:4], atol=1e-5)


def test_predict_gives_sets_and_counts_unfamiliar_rows_but_no_empty_one(study):
    folder, _, _, counts, _ = study
    new = counts.iloc[:, :6].assign(s1=counts["s1"] * 1000, s2=np.nan)
    new.to_csv(folder / "odd.csv", index_label="gene")
    with pytest.warns(UserWarning, match="no values"):
        result = CliRunner().invoke(cli, ["predict", f"{folder}/model", f"{folder}/odd.csv"])
    assert "unlike the training rows: 1 of 6" in result.stderr
    table = pd.read_csv(io.StringIO(result.stdout), index_col=0)
    assert table.loc["s2"].isna().all()
    table, rows = table.drop("s2"), new.T.drop("s2")
    [(version, estimator, _)] = saving.read_version(folder / "model/1")
    scores = estimator.unfamiliarity(rows)
    np.testing.assert_allclose(table["unfamiliarity"], scores, atol=0.01)
    with pytest.warns(kg.UnfamiliarRowsWarning):
        sets = estimator.predict_set(rows)
    expected = ["; ".join(estimator.classes_[row]) for row in sets]
    assert table["set"].fillna("").str.lstrip("'").tolist() == expected
    served = saving.LoadedVersion(version)(rows.to_numpy("f"))
    np.testing.assert_array_equal(served["sets"], sets)
    np.testing.assert_allclose(served["unfamiliarity"], scores, 1e-3, 1e-3)


def test_a_second_fit_adds_a_version_with_the_same_answers(study):
    folder, fit, printed, *_ = study
    stamp = (folder / "model/1/model.keras").stat().st_mtime_ns
    assert invoke(*fit).replace("model/2", "model/1") == printed
    assert (folder / "model/1/model.keras").stat().st_mtime_ns == stamp
    first, latest = (
        invoke("predict", folder / m, folder / "counts.csv") for m in ("model/1", "model")
    )
    assert first == latest


def test_an_interrupted_write_leaves_nothing(study, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(kg.plot, "report", interrupt)
    assert "Model:" not in invoke(*study[1], "--out", tmp_path / "new" / "model")
    assert not list(tmp_path.iterdir())


def test_wavelengths_give_a_line_and_compare_a_verdict(tmp_path):
    X = normal(30, 10)
    table = pd.DataFrame(X, columns=np.arange(10) * 2 + 900).assign(fat=X[:, 4] * 3)
    table.to_csv(tmp_path / "spectra.csv", sep=";", decimal=",")
    printed = invoke("fit", tmp_path / "spectra.csv", "--target", "Fat", "--out", tmp_path / "m")
    assert "Geometry: Line(10)" in printed
    assert "Verdict: does not help" in printed
    found = predictions(tmp_path / "m", tmp_path / "spectra.csv")
    np.testing.assert_allclose(found.iloc[:, :2], np.c_[range(30), table["fat"]], atol=0.05)


@pytest.fixture(scope="module")
def constituents(tmp_path_factory):
    """Spectra with a quantity and a class, each with gaps, and the folder of their models."""
    folder, axis = tmp_path_factory.mktemp("constituents"), np.arange(900, 940, 2)
    heights = normal(24, 2)

    def spectra(axis):
        peaks = np.exp(-(((axis - np.array([[910], [930]])) / 6) ** 2))
        ids = pd.Index([f"s{i}" for i in range(24)], name="prediction_fat, %")
        return pd.DataFrame(heights @ peaks, ids, axis)

    targets = {"fat, %": heights[:, 0] * 3, "grade": np.where(heights[:, 1] > 0, "high", "low")}
    table = spectra(axis).assign(**targets)
    table.iloc[:3, -2], table.iloc[2:7, -1] = np.nan, None
    table.to_csv(folder / "a.csv")
    options = ["--target", "fat, %", "--target", "grade", "--quick", "--out", folder / "m"]
    spectra(axis + 0.4).to_csv(folder / "shifted.csv")
    return folder, invoke("fit", folder / "a.csv", *options), targets


def test_each_target_has_a_model_from_its_own_rows(constituents):
    folder, printed, targets = constituents
    for fact in ("23 rows and 20 features", "== fat, % (21 rows) ==", "== grade (19 rows) =="):
        assert fact in printed
    assert invoke("show", folder / "m").count("The model blends") == 2
    assert {path.parts[-3] for path in folder.glob("m/1/*/1/saved_model.pb")} == {"fat", "grade"}
    with pytest.warns(UserWarning, match="interpolated"):
        table = predictions(folder / "m", folder / "shifted.csv")
    assert list(table) == [
        "prediction_fat, %_id",
        "prediction_fat, %",
        "prediction_grade",
        "probability_grade_high",
        "probability_grade_low",
        "lower_fat, %",
        "upper_fat, %",
        "unfamiliarity_fat, %",
        "set_grade",
        "unfamiliarity_grade",
    ]
    np.testing.assert_allclose(table["prediction_fat, %"], targets["fat, %"], atol=0.05)
    assert np.mean(table["prediction_grade"] == targets["grade"]) > 0.85
    alone = predictions(folder / "m/1/fat", folder / "a.csv")
    np.testing.assert_allclose(alone["prediction"], targets["fat, %"], atol=0.05)


def test_several_targets_are_served_together_and_bounded_as_asked(constituents):
    folder = constituents[0]
    rows = pd.read_csv(folder / "a.csv", index_col=0).iloc[:, :20]
    served = saving.LoadedVersion(saving.latest_export(folder / "m"))(rows.to_numpy("f"))
    usual = predictions(folder / "m", folder / "a.csv")
    bounds = ["lower_fat, %", "upper_fat, %"]
    np.testing.assert_allclose(served["intervals_fat"][:, 0], usual[bounds], atol=1e-4)
    assert served["labels_grade"].astype(str).tolist() == usual["prediction_grade"].tolist()
    narrow = predictions(folder / "m", folder / "a.csv", "--coverage", 0.5)
    assert np.diff(narrow[bounds]).mean() < np.diff(usual[bounds]).mean()


def test_a_full_disk_is_one_message_and_leaves_no_targets_model(study, tmp_path):
    def fill_the_disk(path):
        raise OSError(errno.ENOSPC, "write failed")

    [(_, estimator, _)] = saving.read_version(study[0] / "model")
    models = {"a": (estimator, {}, Path.touch), "b": (estimator, {}, fill_the_disk)}
    with pytest.raises(OSError, match=r"cannot be written: No space.*Free some space"):
        saving.write_version(tmp_path, models)
    assert not list(tmp_path.iterdir())


def test_an_option_that_takes_one_value_is_not_repeated(study):
    arguments = [*study[1], "--groups", "a", "--groups", "b"]
    result = CliRunner().invoke(cli, list(map(str, arguments)))
    assert (result.exit_code, "--groups is given 2 times" in result.output) == (2, True)


def test_random_labels_by_person_score_at_chance(tmp_path):
    X, y, groups = people(30, 3)
    pd.DataFrame(X).add_prefix("f").assign(y=y, who=groups).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "edges.csv").write_text("f0,f1\nf1,f2\n")
    options = ["--target", "y", "--groups", "who", "--geometry", tmp_path / "edges.csv"]
    printed = invoke("compare", tmp_path / "a.csv", *options)
    assert "not clearly better than a guess" in printed
    assert "Verdict: helps" not in printed


def test_show_draws_a_description_and_overwrites_nothing(tmp_path):
    arguments = ["show", "circle(4) * line(5)", "--picture", tmp_path / "g.png"]
    assert invoke(*arguments).splitlines()[3].split() == ["0", "20", "156"]
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="exists already"):
        invoke(*arguments)


def test_help_loads_no_keras():
    code = """
import sys
from keras_geo_cli.__main__ import cli
cli(["fit", "--help"], standalone_mode=False)
print("numpy" in sys.modules)
"""
    assert run_python(code).split()[-1] == "False"


def test_a_mistake_is_one_message_and_no_log_noise(study):
    folder = study[0]
    arguments = ["predict", folder / "model", folder / "labels.csv", "--no-transpose"]
    result = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert len(result.stderr.splitlines()) == 1
    assert "lacks 10 of the model's 10 features: 'g0'" in result.stderr


def test_a_signal_stops_a_fit_cleanly(study, tmp_path):
    arguments = [*COMMAND, *study[1], "--out", tmp_path / "model"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 1
    assert not list(tmp_path.iterdir())
