"""Turns an estimator's `geometry` parameter into a geometry."""

import importlib.util
import math
import warnings
from typing import Any

from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone

from keras_geo._data import Rows, Table, measure, sample_indices, with_unlabeled
from keras_geo.geometry import Geometry, Graph, as_geometry
from keras_geo.learn import Mapper, find_axes, find_lattice, from_mapper, from_neighbors

_LEARNERS = ("auto", "mapper", "neighbors")
_SAMPLED_VALUES = 10_000_000
_MIN_MAPPER_COLUMNS = 32


def is_learned(geometry: Any) -> bool:
    return isinstance(geometry, Mapper) or (isinstance(geometry, str) and geometry in _LEARNERS)


def reads_target(geometry: Any) -> bool:
    return (
        isinstance(geometry, Mapper) and isinstance(lens := geometry.lens, str) and lens == "target"
    )


def usable_paths(geometry: Geometry, rows: int, paths: str) -> str:
    """Returns the `paths` that inner splits can judge, on a geometry that may have seen targets."""
    use = geometry.target_use
    remedy = (
        'Pass "mapper", "neighbors", "auto" or an unfitted `Mapper`, which is learned from the '
        "training rows alone."
    )
    if use.rows > rows or (use.shaped and paths in ("geometric", "network")):
        raise ValueError(
            f"This geometry was learned with `y`, from {use.rows:,} rows, and this fit has "
            f"{rows:,}. Rows that it saw would be no test of it. {remedy}"
        )
    if use.shaped and paths == "all":
        warnings.warn(
            f"The targets shaped this geometry, so no path on it can be judged or used. {remedy}",
            stacklevel=3,
        )
    return "plain" if use.shaped else paths


def choose_geometry(
    geometry: Any, table: Table, rows: NDArray, y: NDArray, unlabeled: Rows | None = None
) -> Geometry:
    """Returns the geometry that is given, or learns the one that is asked for.

    Args:
        geometry: A geometry, a description, a `Mapper`, "auto", "mapper" or "neighbors".
        table: The whole table.
        rows: Those that may be learned from. Of a large table, a part of them is read.
        y: A class or a quantity for each of them.
        unlabeled: More rows to learn from, unless the lens needs their targets.
    """
    if not is_learned(geometry):
        return as_geometry(geometry)
    shape = table.shape
    size = math.prod(shape)
    count = len(rows) if sparse.issparse(table.rows) else max(20, _SAMPLED_VALUES // size)
    kept = sample_indices(len(rows), count)
    if geometry == "auto" and len(shape) > 1:
        return find_axes(table.rows[rows[kept]].reshape(-1, *shape))
    X = Table(table.rows[rows[kept]], (size,), table.names)
    if unlabeled is not None and not reads_target(geometry):
        X = X._replace(rows=with_unlabeled(X.rows, unlabeled))
    if isinstance(geometry, Mapper):
        return clone(geometry).fit(X, y[kept]).geometry_
    if not measure(X.rows).deviation.any():
        return Graph(sparse.csr_array((size, size)), feature_names=table.names)
    if geometry == "auto" and (lattice := find_lattice(X)):
        return lattice
    suits_mapper = size >= _MIN_MAPPER_COLUMNS and importlib.util.find_spec("gtda")
    if geometry == "mapper" or (geometry == "auto" and suits_mapper):
        return from_mapper(X)
    return from_neighbors(X)
