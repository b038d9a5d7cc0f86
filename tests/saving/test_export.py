"""`export`: versions, the signature, and serving with TensorFlow alone."""

from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest

import keras_geo as kg
from keras_geo.layers.kernels import _tables
from keras_geo.saving._export import _publish
from tests.support import (
    ON_TENSORFLOW,
    assert_all_close,
    built,
    cloud,
    grouped_columns,
    needs_tensorflow,
    normal,
    run_python,
    star,
)

MODELS = {
    "line": lambda: built(kg.Line(32), 2),
    "grid": lambda: built(kg.Grid(6, 6), 2, num_classes=3, dropout=0.5),
    "star": lambda: built(star(30), 2, pooling="max"),
    "tiles": lambda: built(kg.Line(2_000), 2, share_weights=False, channels=1),
    "taps": lambda: built(cloud(40), 2, share_weights=True, head="per_feature"),
    "folded": lambda: built(cloud(6) * kg.Circle(9), 2, head="average"),
    "ring": lambda: built(kg.Circle(4), 2),
    "filters": lambda: built(kg.Grid(7, 8), 2, filters=kg.KleinBottle(2, 4)),
    "blocks": lambda: built("channels(2) * line(12) + channels(3)", 2),
    "mapper": lambda: built(
        kg.from_mapper(X := grouped_columns(30, 3, 10)), 2, adapt_to=(X * 3, X[:, 0])
    ),
}

SERVE = """
import sys
sys.modules["keras"] = sys.modules["keras_geo"] = sys.modules["gtda"] = None
from pathlib import Path
import numpy as np, tensorflow as tf

for folder in sorted(Path(sys.argv[1]).iterdir()):
    saved, rows = tf.saved_model.load(folder / "1"), dict(np.load(folder / "rows.npz"))
    x, serve = rows.pop("features"), saved.signatures["serving_default"]
    compiled = tf.function(serve, jit_compile=True)
    for function, batch in ((serve, 1), (serve, 7), (compiled, 7)):
        outputs = function(features=tf.constant(x[:batch]))
        assert outputs.keys() == rows.keys()
        for key, expected in rows.items():
            np.testing.assert_allclose(outputs[key], expected[:batch], atol=1e-5, rtol=1e-5)
    print(folder.name)
"""


@needs_tensorflow
def test_every_kernel_serves_without_keras_and_under_xla(tmp_path):
    for name, make in MODELS.items():
        model = make()
        kg.export(model, tmp_path / name)
        x = normal(7, *model.input_shape[1:])
        key = "probabilities" if name == "grid" else "predictions"
        np.savez(tmp_path / name / "rows", features=x, **{key: model.predict(x, verbose=0)})
    assert run_python(SERVE, tmp_path).split() == sorted(MODELS)


@needs_tensorflow
def test_each_export_is_the_next_version_and_a_failed_one_leaves_nothing(tmp_path, monkeypatch):
    import tensorflow as tf

    model, folder, x = built("line(4)", 1), tmp_path / "a" / "b", normal(2, 4)
    assert kg.export(model, folder) == folder / "1"
    (folder / "1").rename(folder / "9")
    assert kg.export(model, str(folder)) == folder / "10"
    save = tf.saved_model.save

    def fail(*args, **kwargs):
        save(*args, **kwargs)
        raise OSError("No space left on device")

    monkeypatch.setattr(tf.saved_model, "save", fail)
    with pytest.raises(OSError, match="No space"):
        kg.export(model, folder)
    assert sorted(entry.name for entry in folder.iterdir()) == ["10", "9"]
    saved = tf.saved_model.load(folder / "9")
    assert_all_close([saved.serve(x)["predictions"]], [model(x)])


def test_exports_at_the_same_time_get_different_versions(tmp_path):
    drafts = [tmp_path / f"draft-{number}" for number in range(30)]
    for draft in drafts:
        (draft / "content").mkdir(parents=True)
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda draft: _publish(draft, tmp_path), drafts))
    assert sorted(int(version.name) for version in versions) == list(range(1, 31))


def test_what_cannot_be_exported_is_explained(tmp_path):
    x = keras.Input((3,))
    message = "this Functional has 1 and 2" if ON_TENSORFLOW else "KERAS_BACKEND=tensorflow"
    with pytest.raises((ValueError, RuntimeError), match=message):
        kg.export(keras.Model(x, [x + 1, x * 2]), tmp_path / "model")
    assert not list(tmp_path.iterdir())


@needs_tensorflow
def test_an_export_has_todays_weights_and_leaves_the_model_to_train_on(tmp_path):
    import tensorflow as tf

    shared, x = kg.layers.MaskedDense(kg.Line(600).neighbors(), activation="tanh"), normal(3, 600)
    model = keras.Sequential([keras.Input((600,)), shared, keras.Sequential([shared])])
    model.compile(keras.optimizers.SGD(50.0), "mse")
    answers = []
    for _ in range(2):
        model.train_on_batch(x, x)
        answers.append(np.asarray(model(x)))
        kg.export(model, tmp_path)
    saved = [tf.saved_model.load(tmp_path / version) for version in "12"]
    assert_all_close([own.serve(x)["predictions"] for own in saved], answers)
    assert np.abs(answers[0] - answers[1]).max() > 0.01


@needs_tensorflow
def test_a_kill_in_the_middle_of_a_write_leaves_what_was_there(tmp_path):
    import tensorflow as tf

    code = """
import os, sys, zipfile
import keras_geo as kg

zipfile.ZipFile.close = lambda *_: os._exit(0)
write = lambda draft: kg.save(kg.Line(9), "line.kgeo")
kg.export(kg.build_model("line(9)", 1), "model", add_files=write)
sys.exit(1)
"""
    model, x = built("line(4)", 1), normal(2, 4)
    saved = kg.export(model, tmp_path / "model")
    kg.save(kg.Line(4), tmp_path / "line.kgeo")
    run_python(code, cwd=tmp_path)
    assert kg.load(tmp_path / "line.kgeo") == kg.Line(4)
    saved = tf.saved_model.load(saved)
    assert_all_close([saved.serve(x)["predictions"]], [model(x)])
    assert kg.export(model, tmp_path / "model").name == "2"


@needs_tensorflow
def test_tables_that_are_kept_outside_the_graph_train_and_export(tmp_path, monkeypatch):
    import tensorflow as tf

    x, results = normal(4, 300), []
    for large in (np.inf, 0):
        monkeypatch.setattr(_tables, "_LARGE", large)
        model = built(cloud(300), 2, seed=0)
        model.compile("sgd", "mse", jit_compile=True)
        model.train_on_batch(x, x[:, 0])
        saved = tf.saved_model.load(kg.export(model, tmp_path))
        results.append([model(x), saved.serve(x)["predictions"]])
    assert_all_close(*results)


@needs_tensorflow
def test_kerass_own_export_serves_in_a_session(tmp_path, monkeypatch):
    import tensorflow as tf

    monkeypatch.setattr(_tables, "_LARGE", 0)
    model, x = built(cloud(30), 2), normal(3, 30)
    model.export(tmp_path, verbose=False)
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        stored = tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path))
        signature = stored.signature_def["serving_default"]
        y = session.run(signature.outputs["output_0"].name, {signature.inputs["features"].name: x})
    assert_all_close([y], [model(x)])


@needs_tensorflow
def test_a_lookup_table_is_exported_too(tmp_path):
    import tensorflow as tf

    lookup = keras.layers.IntegerLookup(vocabulary=[10, 20, 30])
    model = keras.Sequential(
        [keras.Input((3,), dtype="int64"), lookup, kg.layers.MaskedDense(np.eye(3))]
    )
    saved, x = tf.saved_model.load(kg.export(model, tmp_path)), np.array([[30, 10, 7]])
    assert_all_close([saved.serve(x)["predictions"]], [model(x)])


@needs_tensorflow
def test_a_sample_of_another_shape_is_refused_in_a_session_too(tmp_path):
    import tensorflow as tf

    version = kg.export(built("grid(4, 6)", 1), tmp_path)
    saved = tf.saved_model.load(version)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible"):
        saved.signatures["serving_default"](features=tf.ones((2, 6, 4)))
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        stored = tf.compat.v1.saved_model.load(session, ["serve"], str(version))
        signature = stored.signature_def["serving_default"]
        # As a server does, this feeds the graph without Python's check of the shape.
        from tensorflow.core.protobuf.config_pb2 import CallableOptions

        options = CallableOptions(
            feed=[signature.inputs["features"].name], fetch=[signature.outputs["predictions"].name]
        )
        run = session._make_callable_from_options(options)
        assert run(normal(2, 4, 6))[0].shape == (2, 1)
        with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible"):
            run(normal(2, 6, 4))


@needs_tensorflow
def test_an_infinity_gets_no_label_and_a_balanced_decision_is_served(tmp_path):
    import tensorflow as tf

    X = normal(200, 3) * np.float32([1, 1, 1e-3])
    y = np.where(X[:, 0] + normal(200, seed=1) > 1, "rare", "usual")
    fitted = kg.GeoClassifier(decision="balanced", width=0.05, random_state=0).fit(X, y)
    saved, expected = tf.saved_model.load(kg.export(fitted, tmp_path)), fitted.predict(X).tolist()
    X[0, 0], X[1, 2] = np.inf, -np.inf
    served = saved.serve(X)
    assert [label.decode() for label in served["labels"].numpy()] == ["", "", *expected[2:]]
    assert np.isnan(served["probabilities"][:2]).all()


@needs_tensorflow
def test_a_full_disk_is_one_error(tmp_path):
    code = """
import resource, signal, sys
import keras_geo as kg

model = kg.build_model("line(300)", 2)
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (5_000, 5_000))
try:
    kg.export(model, sys.argv[1])
except OSError as error:
    print(error)
"""
    assert "cannot be written: File too large" in run_python(code, tmp_path)
    assert not list(tmp_path.iterdir())
