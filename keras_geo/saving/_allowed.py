"""The classes that a stored estimator's model may hold: only those that keras_geo writes."""

from typing import Any

import keras

_LAYERS = """
    Activation Add AveragePooling1D BatchNormalization Concatenate Dense Dropout Flatten
    GlobalAveragePooling1D GlobalMaxPooling1D InputLayer Multiply Permute Rescaling Reshape
    Subtract
"""
_INITIALIZERS = "GlorotUniform LecunUniform Ones RandomNormal VarianceScaling Zeros"
_ALLOWED = {
    *(("keras.layers", name) for name in _LAYERS.split()),
    *(("keras.initializers", name) for name in _INITIALIZERS.split()),
    ("keras", "DTypePolicy"),
    (None, "__keras_tensor__"),
    (None, "__tuple__"),
}


def check_classes(model: dict[str, Any], path: object) -> None:
    """Refuses a model's config that names any other class or function, before Keras reads it."""
    pending, wrong = [model["config"]], model["class_name"] != "Functional" and model["class_name"]
    while pending and not wrong:
        part = pending.pop()
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict):
            pending += part.values()
            wrong = "class_name" in part and not _is_allowed(part) and part["class_name"]
    if wrong:
        raise ValueError(
            f"The model in {path} holds a {wrong!r}, which keras_geo never writes, so it is not "
            "opened. Get the file again from its author."
        )


def _is_allowed(part: dict[str, Any]) -> bool:
    # A function is named by its config, and a registered class by its registered name.
    name = part.get("config") if part["class_name"] == "function" else part.get("registered_name")
    if isinstance(name, str) and name.startswith("keras_geo>"):
        return keras.saving.get_registered_object(name) is not None
    return (
        name in (None, part["class_name"]) and (part.get("module"), part["class_name"]) in _ALLOWED
    )
