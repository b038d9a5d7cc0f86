"""The layers that take a network's raw input to standardised features on its geometry."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_geo._backend import full_precision
from keras_geo._data import Statistics, measure, sample_indices
from keras_geo.geometry import Layout
from keras_geo.layers import Pooling
from keras_geo.layers.preprocessing import RunningStandardize, Standardize
from keras_geo.networks._data import TrainingData
from keras_geo.preprocessing import (
    Features,
    Steps,
    bound_nearly_constant,
    filled_columns,
    fit_imputer,
    flat_columns,
    interpolator,
    preprocess,
)

Tensor = Any

LIMIT = 10.0
"""The largest standard score of a single column that no table describes. It keeps one that was
nearly constant in training from swamping the others. Pooled columns get more room, for spikes."""
# Steps that are given by name are fitted to this many rows.
_STEP_ROWS = 8_000
# Nodes are alike if nearly all have this share of their joint deviation.
_ALIKE = 0.05


def pooled_axes(
    layout: Layout, shared: Sequence[bool], data: TrainingData | None
) -> tuple[int, ...]:
    """Returns the axes along which features share one mean and scale.

    Scaling each apart would destroy the symmetry that shared weights rely on. But the nodes of a
    graph may have different units, so they share only if the rows show that they are alike.
    """
    factors = layout.geometry.factors
    axes = tuple(k for k, factor in enumerate(factors) if shared[k] and factor.membership is None)
    ordered = tuple(axis for axis in axes if factors[axis].is_ordered)
    if data is None or axes == ordered:
        return ordered
    shape = (*layout.geometry.input_shape, layout.channels)
    statistics = _on_geometry(measure(data.table.rows), layout)
    shares = statistics.pooled(shape, ordered).scale / statistics.pooled(shape, axes).scale
    return axes if np.quantile(shares, 0.02) > _ALIKE else ordered


def placed(x: Tensor, layout: Layout) -> Tensor:
    """Maps the columns, in any shape, to `(batch, features, channels)` in the geometry's order."""
    x = reshaped(x, (math.prod(layout.shape) // layout.channels, layout.channels))
    if layout.placement is None:
        return x
    return Pooling(layout.placement, name="placement", dtype=full_precision())(x)


def scaled_by_batches(inputs: Tensor, layout: Layout, pooled: tuple[int, ...]) -> Tensor:
    """Standardises by running statistics, alike along the `pooled` axes, and fills in gaps."""
    shape = (*layout.geometry.input_shape, layout.channels)
    limit = LIMIT * math.sqrt(math.prod(shape[axis] for axis in pooled))
    x = RunningStandardize(pooled, limit=limit, name="scaling")(
        reshaped(placed(inputs, layout), shape)
    )
    x = interpolator(Layout(layout.geometry, shape), name="interpolation")(flat_columns(x))
    return reshaped(x, (math.prod(shape[:-1]), layout.channels))


def scaled_by_table(
    inputs: Tensor,
    data: TrainingData,
    pooled: tuple[int, ...],
    steps: Steps,
    columns: Features | None,
    *,
    shrunk: bool = False,
) -> Tensor:
    """Fills in gaps, applies `steps`, and standardises alike along the `pooled` axes.

    `columns` are the filled ones, if a search has made them. A `shrunk` scale is halfway to the
    typical one, so that columns which vary little count for less.
    """
    layout, rows = data.layout, data.table.rows
    if steps:
        sample = rows[sample_indices(rows.shape[0], _STEP_ROWS)]
        x, rows = preprocess(columns or filled_columns(inputs, sample, layout), steps, layout)
    statistics = measure(rows)
    if not steps and columns:
        x = columns.tensor
    elif not steps:
        x = fit_imputer(rows, statistics, layout, name="impute")(flat_columns(inputs))
    size = math.prod(layout.geometry.input_shape)
    shape = (*layout.geometry.input_shape, *[layout.channels] * (layout.channels > 1))
    statistics = _on_geometry(statistics, layout).pooled(shape, pooled)
    x = reshaped(x if layout.placement is None else placed(x, layout), shape)
    x = bound_nearly_constant(x, statistics, name="bounds")
    scale = (statistics.scale + statistics.typical) / 2 if shrunk else statistics.scale
    x = Standardize(statistics.mean, scale, name="scaling")(x)
    return reshaped(x, (size, layout.channels))


def reshaped(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x if x.shape[1:] == shape else keras.layers.Reshape(shape, dtype=full_precision())(x)


def _on_geometry(statistics: Statistics, layout: Layout) -> Statistics:
    """Gives each feature of the geometry the statistics of its first column."""
    if layout.placement is None:
        return statistics
    columns, features = layout.placement.edges[:2]
    first: NDArray = columns[np.unique(features, return_index=True)[1]]
    return statistics.map(lambda values: values.reshape(-1, layout.channels)[first].ravel())
