"""Finds the latest export in a folder, and runs its SavedModels."""

import json
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import locate, match_columns, preview
from keras_geo.saving._export import FEATURES
from keras_geo.saving._folder import RECORD_FILE, target_folders

_GRAPH = "saved_model.pb"
# Rows go through a model this many at a time, so that a large request takes little memory.
_BATCH = 64


def latest_export(folder: Path) -> Path:
    """Returns the highest version in a folder of versions, or the folder if it is a version."""
    numbered = [path for path in folder.glob("*") if path.name.isdecimal()]
    for version in (folder, *sorted(numbered, key=lambda path: -int(path.name))):
        if (version / _GRAPH).is_file() or (version / RECORD_FILE).is_file():
            return version
    raise ValueError(
        f"{folder} holds no SavedModel. Pass a folder that `keras-geo fit` or `keras_geo.export` "
        "wrote."
    )


class LoadedVersion:
    """The signature of one version. With several targets, each output ends in its target's name.

    Attributes:
        number: The version's.
        shape: That of one row, with None for an axis of any length.
        dtype: That of the input.
        names: The input's flat columns, or None.
        signature: The `SignatureDef`, as JSON.
    """

    SIGNATURE, INPUT = "serving_default", "features"

    def __init__(self, version: Path) -> None:
        import tensorflow as tf

        self.number = int(version.name) if version.name.isdecimal() else 1
        folders = {"": version}
        if not (version / _GRAPH).is_file():
            folders = {f"_{path.name}": latest_export(path) for path in target_folders(version)}
        try:
            # A signature does not keep its model's variables alive.
            self._models = {ending: tf.saved_model.load(path) for ending, path in folders.items()}
            signatures = {ending: _signature_def(path) for ending, path in folders.items()}
            function = next(iter(self._models.values())).signatures[self.SIGNATURE]
            spec = function.structured_input_signature[1][self.INPUT]
            self.shape, self.dtype = tuple(spec.shape[1:]), np.dtype(spec.dtype.as_numpy_dtype)
            listed = next(iter(folders.values())) / FEATURES
            self.names = tuple(json.loads(listed.read_text())) if listed.exists() else None
            if None not in self.shape:
                self(np.zeros((1, *self.shape), self.dtype))  # The first call is the slow one.
        except Exception as error:
            # What TensorFlow raises depends on the byte that is wrong.
            cause = textwrap.shorten(f"{type(error).__name__}: {error}", 150)
            raise ValueError(
                f"{version} cannot be served ({cause}). It is incomplete or damaged, or keras_geo "
                "did not write it: export the model again."
            ) from error
        outputs = {
            key + ending: tensor
            for ending, signature in signatures.items()
            for key, tensor in signature["outputs"].items()
        }
        self.signature = {**next(iter(signatures.values())), "outputs": outputs}

    def __call__(self, rows: NDArray) -> dict[str, NDArray]:
        found: dict[str, list[NDArray]] = {}
        for start in range(0, len(rows), _BATCH):
            batch = {self.INPUT: rows[start : start + _BATCH]}
            for ending, model in self._models.items():
                for key, values in sorted(model.signatures[self.SIGNATURE](**batch).items()):
                    found.setdefault(key + ending, []).append(values.numpy())
        return {key: np.concatenate(parts) for key, parts in found.items()}

    def places(self, given: Sequence[str]) -> Sequence[int]:
        """Returns where each of the input's columns is among these, which must hold no other."""
        if self.names is None:
            raise ValueError(
                f"This model's columns have no names, so {preview(given, 3)} cannot be matched. "
                "Send each row as a list."
            )
        if tuple(given) == self.names:
            return range(len(given))
        found = set(locate(self.names, given, rounding=True).tolist())
        if unknown := [name for place, name in enumerate(given) if place not in found]:
            raise ValueError(
                f"The model has no column {preview(unknown)}. Its columns are "
                f"{preview(self.names)}. Correct the names, or leave those out."
            )
        remedy = "Send null for a value that is missing."
        return match_columns(self.names, given, what="the model's columns", remedy=remedy).tolist()


def _signature_def(folder: Path) -> dict[str, Any]:
    from google.protobuf.json_format import MessageToDict
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    [graph] = SavedModel.FromString((folder / _GRAPH).read_bytes()).meta_graphs
    return MessageToDict(
        graph.signature_def[LoadedVersion.SIGNATURE],
        preserving_proto_field_name=True,
        always_print_fields_with_no_presence=True,
    )
