"""Reads targets and weights, and tells classes from quantities."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from keras_geo._data._statistics import check_precision
from keras_geo._data._tables import Table

_FEW_CLASSES, _MAX_CLASSES = 5, 100


def read_targets(y: Any, count: int, caller: str) -> NDArray:
    """Returns the targets of `count` rows as `(rows, targets)`."""
    if y is None:
        raise ValueError(f"{caller} requires y to be passed, but the target y is None.")
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.shape[:1] != (count,) or not y.size:
        raise ValueError(
            f"y has shape {y.shape}, and X has {count} rows. Give both one row per sample."
        )
    y = y.reshape(count, -1)
    if (missing := pd.isna(y).any(axis=1)).any():
        raise ValueError(f"y is NaN in row {missing.argmax()}. Leave out rows with no target.")
    return y


def holds_classes(y: NDArray) -> bool:
    """Text and booleans are classes. So are whole numbers that repeat, if few or counting up."""
    if y.dtype.kind not in "iuf":
        return True
    values = np.unique(y)
    repeat = y.shape[1] == 1 and np.all(values % 1 == 0) and len(values) <= max(2, len(y) / 3)
    numbered = values[0] in (0, 1) and np.all(np.diff(values) == 1) and len(values) <= _MAX_CLASSES
    return bool(repeat and (numbered or len(values) <= _FEW_CLASSES))


def encode_classes(y: NDArray) -> tuple[NDArray[np.intp], list[NDArray]]:
    """Returns `(rows, targets)` labels numbered from 0, and each target's classes."""
    labels, classes = [], []
    for column in y.T:
        if column.dtype.kind == "f" and not np.all(np.isfinite(column) & (column % 1 == 0)):
            raise ValueError(
                "Unknown label type: y holds continuous values, such as "
                f"{column[np.argmax(column % 1 != 0)]}. Use `GeoRegressor` for quantities."
            )
        check_classification_targets(column[:1])
        found, numbers = np.unique(column, return_inverse=True)
        if len(found) < 2:
            raise ValueError(
                f"y has only one class, {found.tolist()[0]!r}. Pass rows of at least two."
            )
        classes.append(found)
        labels.append(numbers)
    return np.column_stack(labels), classes


def read_quantities(y: NDArray) -> NDArray[np.float64]:
    if y.dtype.kind in "US" or isinstance(y.flat[0], str):
        raise ValueError(
            f"y holds text, such as {str(y.flat[0])!r}. For classes, use `GeoClassifier`, or "
            "number them and set `num_classes`."
        )
    y = check_array(y, dtype=np.float64, input_name="y")
    check_precision("y", Table(y, y.shape[1:], None))
    return y


def read_weights(sample_weight: Any, count: int) -> NDArray[np.float64]:
    weights = np.asarray(1 if sample_weight is None else sample_weight, float)
    if weights.shape not in ((), (count,)):
        raise ValueError(
            f"`sample_weight` has shape {weights.shape}, and X has {count} rows. "
            "Pass one weight per row."
        )
    if not np.all(np.isfinite(weights) & (weights >= 0)) or not weights.any():
        raise ValueError(
            f"`sample_weight` runs from {weights.min()} to {weights.max()}. Pass finite "
            "weights that are not negative, and not all zero."
        )
    return weights * np.ones(count)
