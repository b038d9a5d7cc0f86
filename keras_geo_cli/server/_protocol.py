"""The JSON of TensorFlow Serving's REST protocol. A request's fault is a `ValueError`."""

import json
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_geo.saving import LoadedVersion

_NUMBERS = {int, float, type(None)}


def status(model: LoadedVersion) -> dict[str, Any]:
    state = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    return {"model_version_status": [{"version": str(model.number), **state}]}


def metadata(name: str, model: LoadedVersion) -> dict[str, Any]:
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(model.number)},
        "metadata": {"signature_def": {"signature_def": {model.SIGNATURE: model.signature}}},
    }


def predict(model: LoadedVersion, body: bytes | bytearray) -> dict[str, Any]:
    """Answers "instances" with a list of rows, and "inputs" with a list for each output."""
    request = _parse(body)
    if (signature := request.get("signature_name")) not in (None, "", model.SIGNATURE):
        raise ValueError(
            f"There is no signature {reprlib.repr(signature)}. Ask for {model.SIGNATURE!r}."
        )
    by_row = "instances" in request
    rows = _read_rows(request["instances"] if by_row else _as_instances(request["inputs"]), model)
    is_empty = np.isnan(rows.reshape(len(rows), -1)).all(axis=1)
    outputs = {key: _as_json(values, is_empty) for key, values in model(rows).items()}
    answer: Any = outputs
    if len(outputs) == 1:
        [answer] = outputs.values()
    elif by_row:
        answer = _by_row(outputs)
    return {"predictions" if by_row else "outputs": answer}


def _parse(body: bytes | bytearray) -> dict[str, Any]:
    example = 'Send one such as {"instances": [[1.5, 2, null]]}.'
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The request is not JSON ({error}). {example}") from None
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise ValueError(f'A request is an object with either "instances" or "inputs". {example}')
    return request


def _as_instances(inputs: Any) -> Any:
    """Takes a list of rows, that under the input's name, or a list for each named column."""
    if not isinstance(inputs, dict):
        return inputs
    lengths = {len(column) if isinstance(column, list) else None for column in inputs.values()}
    if len(lengths) != 1 or None in lengths:
        raise ValueError('Give each name in "inputs" a list, with one entry for every row.')
    return _by_row(inputs)


def _by_row(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _read_rows(instances: Any, model: LoadedVersion) -> NDArray:
    if not isinstance(instances, list) or not instances:
        raise ValueError("The request has no list of rows. Send one, even for a single row.")
    rows, places = [], dict[tuple[str, ...], Any]()
    for number, instance in enumerate(instances):
        try:
            rows.append(_read_row(instance, model, places))
            _check_shape(rows[-1].shape, rows[0].shape)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"Instance {number}: {error}") from None
    return np.stack(rows)


def _read_row(instance: Any, model: LoadedVersion, places: dict[tuple[str, ...], Any]) -> NDArray:
    """`places` remembers how each set of names was matched."""
    if isinstance(instance, dict) and isinstance(instance.get(model.INPUT), list):
        instance = instance[model.INPUT] if len(instance) == 1 else instance
    if isinstance(instance, dict):
        names, values = tuple(instance), list(instance.values())
        if names not in places:
            places[names] = model.places(names)
        row = np.fromiter((values[place] for place in places[names]), object).reshape(model.shape)
    else:
        row = np.array(instance, object)
        _check_shape(row.shape, model.shape)
    allowed = _NUMBERS if model.dtype.kind == "f" else {int}
    if not set(map(type, row.flat)) <= allowed:
        wrong = next(value for value in row.flat if type(value) not in allowed)
        raise ValueError(
            f"{reprlib.repr(wrong)} is not a number that the model takes. Send numbers without "
            "quotes, and null for one that is missing."
        )
    with np.errstate(over="ignore"):
        return row.astype(model.dtype)


def _check_shape(shape: tuple[int, ...], expected: tuple[int | None, ...]) -> None:
    pairs = zip(shape, expected, strict=False)
    if len(shape) != len(expected) or any(wanted not in (None, size) for size, wanted in pairs):
        raise ValueError(
            f"Its shape is {list(shape)}, and the model takes {list(expected)}. Send a list of "
            "rows, each with that shape."
        )


def _as_json(values: NDArray, is_empty: NDArray[np.bool_]) -> list[Any]:
    """Gives null for a number that JSON lacks, and for each output of a row with no values."""
    if values.dtype.kind == "O":
        cells = np.frompyfunc(bytes.decode, 1, 1)(values)
    elif values.dtype.kind == "f":
        # By way of text, so that a float32 shows only the digits that it has.
        cells = np.where(np.isfinite(values), values.astype(str).astype(float), np.array(None))
    else:
        cells = values.astype(object)
    cells[is_empty] = None
    return cells.tolist()
