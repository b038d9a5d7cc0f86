"""Turns an estimator's `geometry` parameter into a geometry."""

import importlib.util
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone

from keras_geo._rows import Named
from keras_geo.ensemble._features import fill_missing
from keras_geo.evaluate._inputs import Inputs
from keras_geo.geometry import Geometry, Graph, Grid, as_geometry
from keras_geo.learn import Mapper, from_mapper, from_neighbors
from keras_geo.learn._discovery import find_lattice

_LEARNERS = ("auto", "mapper", "neighbors")
_SAMPLED_VALUES = 10_000_000
_MIN_MAPPER_COLUMNS = 32


def is_learned(geometry: Any) -> bool:
    return isinstance(geometry, Mapper) or (isinstance(geometry, str) and geometry in _LEARNERS)


def reads_target(geometry: Any) -> bool:
    return (
        isinstance(geometry, Mapper) and isinstance(lens := geometry.lens, str) and lens == "target"
    )


def choose_geometry(geometry: Any, inputs: Inputs, rows: NDArray, y: NDArray) -> Geometry:
    """Returns the geometry that is given, or learns the one that is asked for.

    Args:
        geometry: A geometry, a description, a `Mapper`, "auto", "mapper" or "neighbors".
        inputs: The whole table.
        rows: Those that may be learned from. Of a large table, a part of them is read.
        y: A class or a quantity for each of them.
    """
    if not is_learned(geometry):
        return as_geometry(geometry)
    shape = inputs.shape
    if geometry == "auto" and len(shape) > 1:
        return _grid(shape)
    size = math.prod(shape)
    count = len(rows) if sparse.issparse(inputs.rows) else max(20, _SAMPLED_VALUES // size)
    kept = np.unique(np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int))
    X = Named(fill_missing(inputs.rows[rows[kept]].astype(np.float32))[0], inputs.names)
    if isinstance(geometry, Mapper):
        return clone(geometry).fit(X, y[kept]).geometry_
    if not (X.values.max(axis=0) != X.values.min(axis=0)).sum():
        return Graph(sparse.csr_array((size, size)), feature_names=inputs.names)
    if geometry == "auto" and (lattice := find_lattice(X)):
        return lattice
    suits_mapper = size >= _MIN_MAPPER_COLUMNS and importlib.util.find_spec("gtda")
    if geometry == "mapper" or (geometry == "auto" and suits_mapper):
        return from_mapper(X)
    return from_neighbors(X)


def _grid(shape: tuple[int, ...]) -> Geometry:
    """A last axis as short as an image's colours holds channels."""
    return Grid(*(shape[:-1] if shape[-1] <= 4 else shape))
