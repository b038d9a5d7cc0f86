"""`keras-geo serve`, as a real process on loopback, and the export that it runs."""

import http.client
import json
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import keras
import numpy as np
import pandas as pd
import pytest

import keras_geo as kg
from keras_geo import saving
from keras_geo_cli.server import _http, _protocol
from keras_geo_cli.server._versions import Latest
from tests.support import needs_tensorflow, normal

pytestmark = [
    needs_tensorflow,
    pytest.mark.filterwarnings("ignore::keras_geo.UnfamiliarRowsWarning"),
]

NAMES = [f"{900 + 2 * k}" for k in range(19)] + ["pH"]
X = pd.DataFrame(normal(60, 20).cumsum(axis=1), columns=NAMES)
ROW, PREDICT = X.iloc[0].tolist(), "/v1/models/fat:predict"
NAMED = dict(zip(NAMES, ROW, strict=True))
OLD = Path(__file__).parents[1] / "stored/format1/command_line"


def summing(shape, factor):
    layer = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(factor))
    return keras.Sequential([keras.Input(shape), keras.layers.Flatten(), layer])


def answer(folder, request):
    return _protocol.predict(Latest(folder).model, json.dumps(request).encode())


@pytest.fixture(scope="module")
def regressor():
    y = X["910"] + normal(60, seed=1)
    return kg.GeoRegressor("line(20)", paths="plain", width=0.01, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def folder(regressor, tmp_path_factory):
    return kg.export(regressor, tmp_path_factory.mktemp("served") / "fat", coverage=0.8).parent


@pytest.fixture(scope="module")
def server(folder):
    command = [sys.executable, "-m", "keras_geo_cli", "serve", folder, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--max-body", "1"], **pipes) as process:
        watchdog = threading.Timer(600, process.kill)
        watchdog.start()
        try:
            process.url = urlsplit(process.stdout.readline().split()[-1])
            yield process
        finally:
            process.terminate()
            rest = process.communicate()[1]
            watchdog.cancel()
    assert (process.returncode, rest) == (0, "")


def ask(server, path, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", server.url.port, timeout=120)
    sent = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, sent)
    response = connection.getresponse()
    found = json.loads(response.read(), parse_constant=pytest.fail)
    connection.close()
    return response.status, found


def test_status_and_metadata_are_tensorflow_servings(server):
    assert (server.url.hostname, server.url.path) == ("127.0.0.1", "/v1/models/fat")
    state = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    for path in ("/v1/models/fat", "/v1/models/fat/versions/1"):
        assert ask(server, path) == (200, {"model_version_status": [{"version": "1", **state}]})
        found = ask(server, f"{path}/metadata")[1]
        assert found["model_spec"] == {"name": "fat", "signature_name": "", "version": "1"}
    signature = found["metadata"]["signature_def"]["signature_def"]["serving_default"]
    features = signature["inputs"]["features"]
    assert features["dtype"] == "DT_FLOAT"
    assert [axis["size"] for axis in features["tensor_shape"]["dim"]] == ["-1", "20"]
    assert signature["outputs"].keys() == {"predictions", "intervals", "unfamiliarity"}


def test_every_form_of_request_gets_the_estimators_answers(server, regressor):
    rows = np.resize(X, (70, 20))
    rows[1, 3], rows[2] = np.nan, rows[2] * 1000
    lists = np.where(np.isnan(rows), None, rows).tolist()
    named = [dict(zip(["PH", *NAMES[-2::-1]], row[::-1], strict=True)) for row in lists]
    columns = dict(zip(NAMES, zip(*lists, strict=True), strict=True))
    expected = {
        "predictions": regressor.predict(rows)[:, None],
        "intervals": regressor.predict_interval(rows, 0.8)[:, None],
        "unfamiliarity": regressor.unfamiliarity(rows),
    }
    assert expected["unfamiliarity"][2] > 1
    for instances in (lists, rows.tolist(), named, [{"features": row} for row in lists]):
        found = ask(server, PREDICT, {"instances": instances})[1]["predictions"]
        for key, values in expected.items():
            np.testing.assert_allclose([row[key] for row in found], values, 1e-3, 1e-3)
    for inputs in (lists, {"features": lists}, columns):
        request = {"signature_name": "serving_default", "inputs": inputs}
        found = ask(server, "/v1/models/fat/versions/1:predict", request)[1]["outputs"]
        for key, values in expected.items():
            np.testing.assert_allclose(found[key], values, 1e-3, 1e-3)


def test_a_row_with_no_values_or_an_infinity_gets_no_prediction(server, folder):
    rows = [[None] * 20, [1e39, *ROW[1:]], ROW]
    found = ask(server, PREDICT, {"inputs": rows})[1]["outputs"]
    assert [value is None for [value] in found["predictions"]] == [True, True, False]
    direct = saving.LoadedVersion(folder / "1")(np.full((1, 20), np.nan, "float32"))
    assert np.isnan(direct["predictions"]).all()
    assert direct["unfamiliarity"] > 1


MISTAKES = [
    (PREDICT, {"instances": [ROW, ROW[1:]]}, 400, "Instance 1: Its shape is [19], and the model"),
    (PREDICT, {"instances": ROW}, 400, "Its shape is [], and the model takes [20]"),
    (PREDICT, {"instances": []}, 400, "no list of rows"),
    (PREDICT, {"instances": [["1.5", *ROW[1:]]]}, 400, "'1.5' is not a number"),
    (PREDICT, {"instances": [[[1], *ROW[1:]]]}, 400, "[1] is not a number"),
    (PREDICT, {"instances": [[10**400, *ROW[1:]]]}, 400, "too large"),
    (PREDICT, {"instances": [{**NAMED, "<b>\ud800": 1}]}, 400, "no column '<b>"),
    (PREDICT, {"instances": [{"pH": 7}]}, 400, "lacks 19 of the model's columns"),
    (PREDICT, {"inputs": {"pH": [7], "900": []}}, 400, "one entry for every row"),
    (PREDICT, {"inputs": [ROW], "instances": [ROW]}, 400, 'either "instances" or "inputs"'),
    (PREDICT, {"inputs": [ROW], "signature_name": "other"}, 400, "no signature 'other'"),
    (PREDICT, b"\xff{", 400, "not JSON"),
    (PREDICT, b"[" * 100_000, 400, "not JSON"),
    (PREDICT, b" " * 5_000_000, 413, "over 1 MB"),
    (PREDICT, None, 405, "by POST"),
    ("/v1/models/oil:predict", {"inputs": [ROW]}, 404, "no model 'oil'. Ask for 'fat'"),
    ("/v1/models/fat/versions/7", None, 404, "Version 7 is not served"),
    ("/", None, 404, "POST /v1/models/fat:predict"),
]


@pytest.mark.parametrize(("path", "body", "code", "text"), MISTAKES, ids=[m[3] for m in MISTAKES])
def test_a_mistake_gets_a_clear_refusal(server, path, body, code, text):
    status, found = ask(server, path, body)
    assert status == code
    assert text in found["error"]


def test_a_new_version_is_taken_up_and_a_damaged_one_is_not(server, folder, tmp_path):
    whole, done = kg.export(summing((20,), 1), tmp_path), threading.Event()

    def keep_asking():
        statuses = set()
        while not done.wait(0.01):
            statuses.add(ask(server, PREDICT, {"instances": [ROW]})[0])
        return statuses

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(keep_asking) for _ in range(2)]
        try:
            shutil.copytree(whole, folder / "2", ignore=shutil.ignore_patterns("variables"))
            assert "Version 1 goes on" in server.stderr.readline()
            shutil.copytree(whole / "variables", tmp_path / "variables").rename(
                folder / "2/variables"
            )
            assert any(line == "Serving version 2.\n" for line in server.stderr)
            [[total]] = ask(server, PREDICT, {"instances": [ROW]})[1]["predictions"]
            assert total == pytest.approx(sum(ROW), rel=1e-5)
            (folder / "2").rename(tmp_path / "withdrawn")
            assert server.stderr.readline() == "Serving version 1.\n"
        finally:
            done.set()
    assert [client.result() for client in clients] == [{200}] * 2


def test_a_folder_in_format_1_is_served():
    assert [Latest(path).name for path in (OLD, OLD / "1")] == ["command_line"] * 2
    rows = [dict.fromkeys("abcd", 1.0), dict.fromkeys("abcd")]
    full, empty = answer(OLD, {"instances": rows})["predictions"]
    expected = kg.load(OLD / "1/estimator.kgeo").predict_proba(np.ones((1, 4)))[0]
    np.testing.assert_allclose(full["probabilities"], expected, atol=1e-5)
    assert (empty["labels"], empty["probabilities"]) == (None, [None, None])


def test_rows_of_several_axes_keep_their_shape(tmp_path):
    kg.export(summing((2, 3), 2), tmp_path)
    assert answer(tmp_path, {"inputs": np.ones((1, 2, 3)).tolist()}) == {"outputs": [[12]]}
    for wrong, text in (([[1, 1]] * 3, r"shape is \[3, 2\]"), ({"a": 1}, "have no names")):
        with pytest.raises(ValueError, match=text):
            answer(tmp_path, {"instances": [wrong]})


def test_an_empty_folder_and_a_port_in_use_are_explained(tmp_path):
    with pytest.raises(ValueError, match="holds no SavedModel"):
        Latest(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:  # noqa: SIM117
        with pytest.raises(OSError, match="another --port"):
            _http._listen(*taken.getsockname())
