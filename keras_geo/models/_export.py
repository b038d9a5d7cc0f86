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
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from keras_geo.layers._masked_dense import MaskedDense, for_serving

_PROBABILITY_ACTIVATIONS = (keras.activations.softmax, keras.activations.sigmoid)


def export(
    model: Any, path: str | os.PathLike[str], *, add_files: Callable[[Path], object] | None = None
) -> Path:
    """Writes `model` as the next version in the folder `path`, whole or not at all.

    The SavedModel needs only TensorFlow. Its signature `serving_default` takes a batch of
    any size under the key `features`. It returns `probabilities` if the model ends in a
    softmax or a sigmoid, and `predictions` otherwise. A classifier's also returns, as text,
    each row's `labels` and the `classes` that the probabilities belong to.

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
    classes, names = getattr(model, "classes_", None), getattr(model, "feature_names_in_", None)
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    archive = _archive(getattr(model, "model_", model), classes)
    folder = Path(path)
    folder.mkdir(parents=True, exist_ok=True)
    # A server ignores folders that are not numbers, so it never sees a version half written.
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
        draft = Path(scratch, "model")
        with contextlib.redirect_stdout(io.StringIO()):
            archive.write_out(str(draft), verbose=False)
        if names is not None:
            (draft / "assets.extra").mkdir()
            (draft / "assets.extra" / "features.json").write_text(json.dumps(list(names)))
        if add_files:
            add_files(draft)
        return _publish(draft, folder)


def _archive(model: keras.Model, classes: Any) -> Any:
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

    infer = for_serving(model)

    def serve(features: Any) -> dict[str, Any]:
        values = keras.tree.flatten(infer(features))[0]
        if classes is None:
            return {key: values}
        names = tf.broadcast_to(_class_names(classes), tf.shape(values))
        labels = tf.gather(names, tf.argmax(values, -1), batch_dims=len(values.shape) - 1)
        return {key: values, "classes": names, "labels": labels}

    archive = keras.export.ExportArchive()
    # Tracking finds lookup tables. The laid-out kernels stand in for the masked layers' own.
    for layer in model._flatten_layers():
        if layer.built and not layer._layers and not isinstance(layer, MaskedDense):
            archive.track(layer)
    spec = tf.TensorSpec((None, *inputs[0].shape[1:]), inputs[0].dtype, name="features")
    archive.add_endpoint("serve", serve, input_signature=[spec])
    return archive


def _class_names(classes: Any) -> Any:
    """Returns the names as text, with a row for each of several targets, padded with ""."""
    if not isinstance(classes, list):
        return [str(name) for name in classes]
    width = max(map(len, classes))
    return np.array([_class_names(own) + [""] * (width - len(own)) for own in classes])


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
