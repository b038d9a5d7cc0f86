"""Stores a geometry or a fitted estimator as a zip file of JSON and a `.keras` model."""

import contextlib
import io
import json
import math
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from keras_geo._formats import FORMAT_VERSION, check_intact, reading
from keras_geo.estimators import (
    Conformal,
    Equalizer,
    Familiarity,
    GeoClassifier,
    GeoRegressor,
    per_target,
)
from keras_geo.geometry import Geometry, geometry_from_config, geometry_to_config
from keras_geo.learn import Mapper
from keras_geo.saving._allowed import check_classes
from keras_geo.saving._migrations import ARCHIVE

_CONFIG, _MODEL = "keras_geo.json", "model.keras"
# What `save` writes is small, or else hardly shrinks in a zip file.
_PLAUSIBLE_BYTES, _PLAUSIBLE_RATIO = 200_000_000, 30
_ESTIMATORS = {kind.__name__: kind for kind in (GeoClassifier, GeoRegressor)}


def save(item: Geometry | GeoClassifier | GeoRegressor, path: str | os.PathLike[str]) -> None:
    """Writes a geometry or a fitted estimator to one file, whole or not at all, with no pickle.

    A file that is already at `path` is replaced only once the new one is complete.
    """
    path = Path(path)
    with tempfile.TemporaryDirectory(prefix=".save-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        with zipfile.ZipFile(draft, "w") as archive:
            if isinstance(item, Geometry):
                config = {"geometry": geometry_to_config(item)}
            else:
                config = _estimator_config(item)
                model, nodes = item.model_, item.node_model_
                both = keras.Model(model.input, [model.output, nodes.output], name=nodes.name)
                both.save(Path(scratch, _MODEL))
                archive.write(Path(scratch, _MODEL), _MODEL)
            text = json.dumps({"version": FORMAT_VERSION, **config})
            archive.writestr(_CONFIG, text, zipfile.ZIP_DEFLATED)
        draft.replace(path)


def load(path: str | os.PathLike[str]) -> Any:
    """Returns the geometry or the estimator that `save` wrote. No code from the file is run."""
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, _MODEL)
        with Path(path).open("rb") as file, _unzipping(path), zipfile.ZipFile(file) as archive:
            stored = json.loads(_member(archive, _CONFIG))
            if "estimator" in stored:
                packed = _member(archive, _MODEL)
                layers = json.loads(_member(zipfile.ZipFile(io.BytesIO(packed)), "config.json"))
        with reading(str(path), stored, ARCHIVE) as config:
            geometry = geometry_from_config(config["geometry"])
            if "estimator" not in config:
                return geometry
            check_classes(layers, path)
            model.write_bytes(packed)
            try:
                both = keras.models.load_model(model, safe_mode=True)
            except (OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
                raise _damaged(path, error) from error
            return _estimator(config, geometry, both)


@contextlib.contextmanager
def _unzipping(path: object) -> Iterator[None]:
    """Explains a damaged file. What zipfile raises for one depends on the byte that is wrong."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise _damaged(path, error) from error


def _damaged(path: object, error: Exception) -> ValueError:
    return ValueError(
        f"{path} is damaged, or `keras_geo.save` did not write it ({error!r}). Restore it from "
        "a copy. For a `.keras` file, use `keras.models.load_model`."
    )


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    for member in archive.infolist():
        if member.file_size > max(_PLAUSIBLE_BYTES, _PLAUSIBLE_RATIO * member.compress_size):
            raise zipfile.BadZipFile(f"it unpacks to {member.file_size:,} bytes")
    return archive.read(name)


def _estimator_config(estimator: Any) -> dict[str, Any]:
    if type(estimator) not in _ESTIMATORS.values():
        raise TypeError(
            f"`save` takes a geometry, a GeoClassifier or a GeoRegressor, but this is a "
            f"{type(estimator).__name__}. For a Keras model, use its own `save`."
        )
    check_is_fitted(estimator)
    classes, weights = per_target(estimator)
    return {
        "estimator": type(estimator).__name__,
        "parameters": {k: _write(k, v) for k, v in estimator.get_params(deep=False).items()},
        "geometry": geometry_to_config(estimator.geometry_),
        "feature_names": estimator._names,
        "num_outputs": estimator.n_outputs_,
        "classes": [[names.dtype.str, _write("classes_", names)] for names in classes],
        "decision_weights": _write("decision_weights_", weights),
        "paths": estimator.paths_.to_dict("list"),
        "equalizer": estimator.equalizer_ and estimator.equalizer_._asdict(),
        "familiarity": estimator.familiarity_ and estimator.familiarity_.to_config(),
        "conformal": estimator.conformal_ and estimator.conformal_.to_config(),
    }


def _estimator(config: dict[str, Any], geometry: Geometry, both: keras.Model) -> Any:
    parameters = {name: _read(value, geometry) for name, value in config["parameters"].items()}
    estimator = _ESTIMATORS[config["estimator"]](**parameters)
    estimator.geometry_, estimator.paths_ = geometry, pd.DataFrame(config["paths"])
    estimator.model_ = keras.Model(both.input, both.outputs[0], name="keras_geo")
    estimator.node_model_ = keras.Model(both.input, both.outputs[1], name=both.name)
    estimator.n_features_in_ = int(np.prod(both.input_shape[1:]))
    estimator.n_outputs_ = config["num_outputs"]
    if config["feature_names"] is not None:
        estimator.feature_names_in_ = np.array(config["feature_names"], object)
    if classes := [np.array(values, dtype) for dtype, values in config["classes"]]:
        estimator.classes_ = classes if len(classes) > 1 else classes[0]
        weights = [np.array(each, float) for each in config["decision_weights"]]
        check_intact(list(map(len, weights)) == list(map(len, classes)), "A class has no weight")
        estimator.decision_weights_ = weights if len(classes) > 1 else weights[0]
    width = max(map(len, classes), default=1)
    check_intact(
        math.prod(estimator.model_.output_shape[1:]) == estimator.n_outputs_ * width
        and len(estimator._names or ()) in (0, estimator.n_features_in_),
        "The stored names do not fit the stored model",
    )
    series = config.get("equalizer")
    estimator.equalizer_ = series and Equalizer.from_config(series, both.input_shape[1:])
    rows, errors = config.get("familiarity"), config.get("conformal")
    estimator.familiarity_ = rows and Familiarity.from_config(rows, estimator.n_features_in_)
    estimator.conformal_ = errors and Conformal.from_config(errors, estimator.n_outputs_)
    return estimator


def _write(name: str, value: Any) -> Any:
    match value:
        case None | str() | int() | float():
            return value
        case np.generic() | np.ndarray():
            return _write(name, value.tolist())
        case list() | tuple():
            return [_write(name, part) for part in value]
        case dict():
            return {"pairs": _write(name, list(value.items()))}
        case Geometry():
            return {"fitted": "geometry"}
        case Mapper():
            return {"mapper": _write(name, value.get_params(deep=False))}
    raise TypeError(
        f"`{name}` holds a {type(value).__name__}, which only a pickle could store. Replace it by "
        "plain values with `set_params`, or use `joblib.dump`."
    )


def _read(value: Any, geometry: Geometry) -> Any:
    match value:
        case list():
            return [_read(part, geometry) for part in value]
        case {"pairs": pairs}:
            return dict(_read(pairs, geometry))
        case {"fitted": "geometry"}:
            return geometry
        case {"mapper": options}:
            return Mapper(**_read(options, geometry))
    return value
