"""Writes a model as a versioned SavedModel."""

import contextlib
import errno
import io
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from keras_geo.estimators import per_target
from keras_geo.saving._serving import has_own_weights, replaced, serving_calls

_PROBABILITY_ACTIVATIONS = (keras.activations.softmax, keras.activations.sigmoid)


def export(
    model: Any, path: str | os.PathLike[str], *, add_files: Callable[[Path], object] | None = None
) -> Path:
    """Writes `model` as the next version in the folder `path`, whole or not at all.

    The SavedModel needs only TensorFlow. Its signature `serving_default` takes a batch of
    any size under the key `features`. It returns `probabilities` if the model ends in a
    softmax or a sigmoid, and `predictions` otherwise. A classifier's also returns, as text,
    each row's `labels` and the `classes` that the probabilities belong to. A row with an
    infinity gets NaN and an empty label.

    Args:
        model: A fitted `GeoClassifier` or `GeoRegressor`, or a Keras model with one input and
            one output. Keras must be on its TensorFlow backend.
        path: The folder of versions, as TensorFlow Serving reads it. It is made if need be.
        add_files: Is called with the new version's folder before that appears, to write more.

    Returns:
        The new version's folder: `path/1`, then `path/2`, and so on.
    """
    if keras.backend.backend() != "tensorflow":
        raise RuntimeError(
            f"`export` needs Keras's TensorFlow backend, but this is {keras.backend.backend()!r}. "
            'Call `model.save("model.keras")`, then load that file and export it in a process '
            "with KERAS_BACKEND=tensorflow."
        )
    if is_estimator := isinstance(model, BaseEstimator):
        check_is_fitted(model)
    import tensorflow as tf

    names = getattr(model, "feature_names_in_", None)
    archive, numeric = _archive(getattr(model, "model_", model), *per_target(model), is_estimator)
    folder = Path(path)
    folder.mkdir(parents=True, exist_ok=True)
    # A server ignores folders that are not numbers, so it never sees a version half written.
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
        draft = Path(scratch, "model")
        options = tf.saved_model.SaveOptions(function_aliases={"tpu_func": numeric})
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                archive.write_out(str(draft), options, verbose=False)
        except tf.errors.OpError as error:
            cause = error.message.split(" [Op:")[0].rsplit("; ")[-1]
            raise OSError(
                f"{folder} cannot be written: {cause}. Free some space, or choose another folder."
            ) from error
        if names is not None:
            (draft / "assets.extra").mkdir()
            (draft / "assets.extra" / "features.json").write_text(json.dumps(list(names)))
        if add_files:
            add_files(draft)
        return _publish(draft, folder)


def _archive(
    model: keras.Model, classes: list[NDArray], weights: list[NDArray], split_all: bool
) -> tuple[Any, Any]:
    """Returns what is to be written, and the numeric function inside it."""
    import tensorflow as tf

    inputs: Any = getattr(model, "inputs", ())
    outputs = getattr(model, "outputs", ())
    if not isinstance(model, keras.Model) or len(inputs) != 1 or len(outputs) != 1:
        raise ValueError(
            f"`export` takes a Keras model with one input and one output, but this "
            f"{type(model).__name__} has {len(inputs)} and {len(outputs)}. Pass a model from "
            "`build_model`, a functional or Sequential model that starts with `keras.Input`, or "
            "a fitted GeoClassifier or GeoRegressor."
        )
    key = "probabilities" if _ends_in_probabilities(model) else "predictions"
    spec = tf.TensorSpec((None, *inputs[0].shape[1:]), inputs[0].dtype, name="features")
    calls = serving_calls(model, split_all=split_all)

    @tf.function(input_signature=[spec])
    def numeric(features: Any) -> Any:
        with replaced(calls):
            values = keras.tree.flatten(model(features, training=False))[0]
        if not (features.dtype.is_floating and values.dtype.is_floating):
            return values
        # A ReLU or a bound could turn an infinity into an ordinary answer.
        is_infinite = tf.reduce_any(tf.math.is_inf(features), list(range(1, len(spec.shape))))
        is_infinite = tf.reshape(is_infinite, [-1] + [1] * (len(values.shape) - 1))
        return tf.where(is_infinite, tf.constant(np.nan, values.dtype), values)

    def serve(features: Any) -> dict[str, Any]:
        # Servers do not hold a request to the signature's shape.
        values = numeric(tf.ensure_shape(features, spec.shape))
        if not classes:
            return {key: values}
        texts = _padded([[str(name) for name in names] for names in classes], "")
        texts = tf.broadcast_to(texts, tf.shape(values))
        best = tf.argmax(values * _padded(weights, 0).astype(np.float32), -1)
        labels = tf.gather(texts, best, batch_dims=len(values.shape) - 1)
        labels = tf.where(tf.reduce_all(tf.math.is_finite(values), -1), labels, "")
        return {key: values, "classes": texts, "labels": labels}

    archive = keras.export.ExportArchive()
    # Tracking finds lookup tables.
    for layer in calls:
        if not has_own_weights(layer):
            archive.track(layer)
    archive.add_endpoint("serve", serve, input_signature=[spec])
    return archive, numeric


def _padded(rows: list[Any], blank: Any) -> NDArray:
    """Returns the one row, or the rows of several targets padded to one length."""
    width = max(map(len, rows))
    table = np.array([[*row, *[blank] * (width - len(row))] for row in rows])
    return table if len(rows) > 1 else table[0]


def _ends_in_probabilities(layer: keras.Layer) -> bool:
    if isinstance(layer, keras.Model):
        return _ends_in_probabilities(layer.layers[-1])
    activation = getattr(layer, "activation", None)
    return isinstance(layer, keras.layers.Softmax) or activation in _PROBABILITY_ACTIVATIONS


def _publish(draft: Path, folder: Path) -> Path:
    while True:
        taken = [int(entry.name) for entry in folder.iterdir() if entry.name.isdecimal()]
        version = folder / str(max(taken, default=0) + 1)
        try:
            return draft.rename(version)
        except OSError as error:
            # Another export took this number in the meantime.
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise
