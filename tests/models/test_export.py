"""`export`: versions, the signature, and serving with TensorFlow alone."""

from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest

import keras_geo as kg
from keras_geo.models._export import _publish
from tests.support import (
    ON_TENSORFLOW,
    assert_all_close,
    cloud,
    grouped_columns,
    needs_tensorflow,
    normal,
    run_python,
    star,
)

MODELS = {
    "line": lambda: kg.build_model(kg.Line(32), 2),
    "grid": lambda: kg.build_model(kg.Grid(6, 6), 2, num_classes=3, dropout=0.5),
    "star": lambda: kg.build_model(star(30), 2, pooling="max"),
    "tiles": lambda: kg.build_model(kg.Line(2_000), 2, share_weights=False, channels=1),
    "taps": lambda: kg.build_model(cloud(40), 2, share_weights=True, head="per_feature"),
    "folded": lambda: kg.build_model(cloud(6) * kg.Circle(9), 2, head="average"),
    "filters": lambda: kg.build_model(kg.Grid(7, 8), 2, filters=kg.KleinBottle(2, 4)),
    "mapper": lambda: kg.build_model(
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

    model, folder, x = kg.build_model("line(4)", 1), tmp_path / "a" / "b", normal(2, 4)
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
