"""Lenses: a few coordinates per column, which Mapper covers with overlapping boxes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from keras_geo._checks import check_choice
from keras_geo._data import holds_classes
from keras_geo.learn._columns import Columns

_LANDMARKS = 32
_MAX_COORDINATES = 4


def apply_lens(lens: Any, columns: Columns, y: Any) -> NDArray[np.float64]:
    """Returns `(columns, coordinates)`, without the coordinates that are constant."""
    if isinstance(lens, str):
        check_choice("lens", lens, ("pca", "target"))
        values = _principal_components(columns)
        if lens == "target":
            values = np.column_stack([_association(columns, y), values[:, :1]])
    elif hasattr(lens, "fit_transform"):
        values = clone(lens, safe=False).fit_transform(columns.points)
    elif callable(lens):
        values = np.array([lens(point) for point in columns.points])
    else:
        values = lens
    values = np.asarray(values, np.float64)
    values = values[:, None] if values.ndim == 1 else values
    count = len(columns.points)
    if values.ndim != 2 or len(values) != count or values.shape[1] > _MAX_COORDINATES:
        raise ValueError(
            f"`lens` gave an array of shape {values.shape}. It must give one row for each of "
            f"the {count} columns, with at most {_MAX_COORDINATES} coordinates."
        )
    if not np.isfinite(values).all():
        column = np.argwhere(~np.isfinite(values))[0, 0]
        raise ValueError(f"`lens` gave {values[column]} for column {column}. Make it finite.")
    return values[:, np.ptp(values[~columns.blank], axis=0) > 0]


def _principal_components(columns: Columns) -> NDArray[np.float64]:
    points = columns.points
    distinct = np.unique(columns.originals)
    if len(distinct) < 2:
        return np.zeros((len(points), 1))
    if not columns.is_euclidean:
        points = columns.distances(np.arange(len(points)), columns.sample(distinct, _LANDMARKS))
    values = PCA(2, random_state=columns.random_state).fit_transform(points)
    # A coordinate of pure rounding error would be covered as finely as a real one.
    return values[columns.originals][:, np.ptp(values, axis=0) > 1e-6 * np.ptp(values[:, 0])]


def _association(columns: Columns, y: Any) -> NDArray[np.float64]:
    """Returns each column's correlation with `y`, or with its main contrast if it has several."""
    rows = columns.reader.shape[1]
    y = np.asarray(y)
    if y.shape[:1] != (rows,) or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        raise ValueError(
            f'`lens="target"` needs a target for each of the {rows} rows, but y is {y!r}. '
            "Pass y, with no missing values."
        )
    y = y.reshape(rows, -1)
    targets = np.hstack([c[:, None] == np.unique(c) for c in y.T]) if holds_classes(y) else y
    targets = normalize(columns.reader @ (targets - targets.mean(axis=0)), axis=0)
    correlations = normalize(columns.points - columns.points.mean(axis=1, keepdims=True)) @ targets
    return correlations @ np.linalg.svd(correlations, full_matrices=False).Vh[0]
