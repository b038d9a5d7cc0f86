"""Fits the layer that fills in missing values: a regression of each column on its neighbours."""

import math
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from keras_geo._backend import full_precision
from keras_geo._data import Rows, Statistics, measure, sample_rows
from keras_geo.geometry import Cover, Layout, first_region
from keras_geo.layers.preprocessing import Impute
from keras_geo.preprocessing._features import Features, Tensor

# A few slopes per column are known well enough from this many rows.
_FEWEST_ROWS, _MOST_ROWS, _SAMPLED_VALUES = 32, 1_000, 4_000_000
# The least residual variance, as a share of a column's. Below it float32 cannot solve.
_LEAST_VARIANCE = 1e-8
# Where the training rows have gaps, they are filled in and the regressions refitted this often.
_ROUNDS = 3
# Among groups of columns, each is regressed on the most correlated of about so many that are near.
_CHOSEN, _CANDIDATES = 16, 512
# Those were picked for their fit, so they count as having this much more noise than they show.
_NUGGET = 0.1
# Without data, neighbours along a line are taken to differ by this many deviations.
_STEP = 0.1


def flat_columns(inputs: Tensor) -> Tensor:
    return keras.layers.Flatten("channels_last", name="columns", dtype=full_precision())(inputs)


def filled_columns(inputs: Tensor, rows: Rows, layout: Layout) -> Features:
    """Returns a model's flat columns with missing values filled in, and their values on `rows`."""
    flat = Features(flat_columns(inputs), rows.astype(np.float32))
    statistics = measure(flat.values)
    imputer = fit_imputer(flat.values, statistics, layout, name="impute")
    has_gaps = statistics.known.min() < rows.shape[0]
    return flat.then(imputer) if has_gaps else flat._replace(tensor=imputer(flat.tensor))


def interpolator(layout: Layout, **options: Any) -> Impute:
    """Returns the layer for standardised rows that no table describes.

    Along lines and circles it interpolates linearly, and anywhere else it gives the mean, 0.
    """
    zeros = np.zeros(math.prod(layout.shape))
    if not (neighbors := layout.predecessors(nearest=True)).size:
        return Impute(zeros, **options)
    slopes = (neighbors >= 0) / np.maximum(np.sum(neighbors >= 0, 1, keepdims=True), 1)
    # A column that starts a line is only held near the mean, and loosely.
    weights = np.where(slopes.any(1, keepdims=True), 1 / _STEP, 1)
    table = np.where(neighbors < 0, np.arange(len(zeros))[:, None], neighbors)
    coefficients = np.column_stack([zeros + 1, -slopes]) * weights
    return Impute(zeros, zeros + 1, coefficients, neighbors=table, **options)


def fit_imputer(rows: Rows, statistics: Statistics, layout: Layout, **options: Any) -> Impute:
    """Returns the layer for flat `rows`, whose columns have these `statistics`."""
    mean, scale = statistics.mean, statistics.scale
    sample = sample_rows(rows, _SAMPLED_VALUES, fewest=_FEWEST_ROWS, most=_MOST_ROWS)

    def standardized(values: NDArray) -> NDArray:
        return np.nan_to_num((values - mean) / scale) * (statistics.deviation > 0)

    known, z = ~np.isnan(sample), standardized(sample)
    in_groups = isinstance(layout.geometry, Cover) and layout.channels == 1
    neighbors = _most_correlated(z, layout) if in_groups else layout.predecessors()
    if not neighbors.size:
        return Impute(mean, **options)
    table = np.where(neighbors < 0, np.arange(len(neighbors))[:, None], neighbors)
    for rounds_left in reversed(range(1 if known.all() else 1 + _ROUNDS)):
        coefficients = _regress(z, known, neighbors, _NUGGET * in_groups)
        layer = Impute(mean, scale, coefficients, neighbors=table, **options)
        if rounds_left:
            z = standardized(keras.ops.convert_to_numpy(layer(sample)))
    return layer


def _most_correlated(z: NDArray, layout: Layout) -> NDArray[np.intp]:
    """Returns the earlier columns of its coarse node that each is most like, padded with -1."""
    region = layout.members(first_region(layout.geometry, z.shape[1] / _CANDIDATES)[1])
    points, count = normalize(z.T.astype(np.float32)), int(np.clip(len(z) // 6, 1, _CHOSEN))
    neighbors, best = np.full((len(points), count), -1), np.zeros(len(points))
    for node in np.split(region.edges.inputs, np.cumsum(region.degrees)[:-1]):
        for own in np.array_split(node, 1 + len(node) // (4 * _CANDIDATES)):
            likeness = np.tril(np.abs(points[own] @ points[own].T), -1)
            likeness = np.pad(likeness, [(0, 0), (0, count)])
            places = np.argpartition(-likeness, count - 1)[:, :count]
            found = np.take_along_axis(likeness, places, 1)
            # A column that is in several nodes keeps the one that tells most about it.
            wins = found.sum(axis=1) > best[own]
            best[own[wins]] = found.sum(axis=1)[wins]
            neighbors[own[wins]] = np.where(found > 0, own.take(places, mode="clip"), -1)[wins]
    return neighbors


def _regress(z: NDArray, known: NDArray, neighbors: NDArray, nugget: float) -> NDArray:
    """Returns each column's row of `Impute`'s coefficients, from the rows in which it is known."""
    size, count = neighbors.shape
    columns = np.vstack([z.T, np.zeros(len(z))])
    table = np.column_stack([np.arange(size), neighbors])
    rows = np.maximum(known.sum(axis=0), 1)
    products = np.empty((size, count + 1, count + 1))
    for block in gen_batches(size, max(1, 50_000 // len(z))):
        values = columns[table[block]] * known.T[block, None]
        products[block] = values @ values.transpose(0, 2, 1) / rows[block, None, None]
    products += nugget * np.eye(count + 1) * (products[:, :1, :1] > 0)
    variance, covariances = products[:, 0, 0], products[:, 1:, 0]

    def ridge(penalty: Any) -> NDArray:
        matrices = products[:, 1:, 1:] + np.multiply.outer(penalty, np.eye(count))
        return np.linalg.solve(matrices, covariances[..., None])[..., 0]

    used = (neighbors >= 0).sum(axis=1)
    explained, spare = np.sum(ridge(_LEAST_VARIANCE) * covariances, axis=1), rows - used - 1
    residual = np.maximum(variance - explained, 0) * rows / np.maximum(spare, 1)
    is_fitted = (spare > 1) & (variance > 0)
    residual = np.where(is_fitted, residual, 1) + _LEAST_VARIANCE
    # James-Stein shrinkage: neighbours that explain no more than chance would leave the mean.
    trust = np.maximum(1 - used * residual / rows / (explained + 1e-30), 0) * is_fitted
    slopes = ridge(_LEAST_VARIANCE + residual / rows) * trust[:, None]
    return np.column_stack([np.ones(size), -slopes]) / np.sqrt(residual)[:, None]
