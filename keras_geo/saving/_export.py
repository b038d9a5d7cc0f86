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
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from keras_geo.saving._signature import build_archive

FEATURES = Path("assets.extra", "features.json")


def export(
    model: Any,
    path: str | os.PathLike[str],
    *,
    coverage: float = 0.9,
    add_files: Callable[[Path], object] | None = None,
) -> Path:
    """Writes `model` as the next version in the folder `path`, whole or not at all.

    The SavedModel needs only TensorFlow. Its signature `serving_default` takes a batch of
    any size under the key `features`. It returns `probabilities` if the model ends in a
    softmax or a sigmoid, and `predictions` otherwise. A classifier's also returns, as text,
    each row's `labels` and the `classes` that the probabilities belong to. An estimator's has
    each row's `unfamiliarity`, and its `intervals` or `sets`. A row with an infinity, or with no
    values, gets NaN and an empty label.

    Args:
        model: A fitted `GeoClassifier` or `GeoRegressor`, or a Keras model with one input and
            one output. Keras must be on its TensorFlow backend.
        path: The folder of versions, as TensorFlow Serving reads it. It is made if need be.
        coverage: That of an estimator's intervals or sets.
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
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    import tensorflow as tf

    names = getattr(model, "feature_names_in_", None)
    archive, numeric = build_archive(model, coverage)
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
            (draft / FEATURES).parent.mkdir()
            (draft / FEATURES).write_text(json.dumps(list(names)))
        if add_files:
            add_files(draft)
        return _publish(draft, folder)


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
