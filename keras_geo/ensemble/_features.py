"""Tensors of a model that is being built, each with its values on the training rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from keras_geo._checks import MIN_SCALE
from keras_geo.models._backend import traced
from keras_geo.models._statistics import Statistics

Tensor = Any
Table = Any
"""Rows of numbers, as an array or a sparse matrix."""

_BATCH_VALUES = 1_500_000
EAGER_BATCHES = 6


class Features(NamedTuple):
    """A symbolic tensor and its values. The same layers compute them in fitting and in serving."""

    tensor: Tensor
    values: Table
    """Flat, as `(rows, size)`."""

    def then(self, layer: keras.Layer) -> Features:
        return self.reach([layer(self.tensor)])[0]

    def by_value(self, layer: keras.Layer) -> Features:
        """Applies a layer that treats all values alike and keeps 0, so sparse rows skip theirs."""
        if not sparse.issparse(self.values):
            return self.then(layer)
        tensor, values = layer(self.tensor), self.values.astype(np.float32)
        values.data = np.array(layer(values.data))
        return Features(tensor, values)

    def reach(self, tensors: Sequence[Tensor]) -> list[Features]:
        """Evaluates tensors that were made from this one, in one pass."""
        values = run_layers(self.tensor, tensors, self.values, keep_sparse=True)
        return [Features(*pair) for pair in zip(tensors, values, strict=True)]

    def measure(self) -> Statistics:
        """Returns each column's mean and deviation. A constant's deviation is exactly 0."""
        if sparse.issparse(self.values):
            mean, variance = mean_variance_axis(sparse.csr_matrix(self.values, dtype=float), 0)
        else:
            mean, variance = self.values.mean(0, dtype=float), self.values.var(0, dtype=float)
        deviation = np.sqrt(variance)
        return Statistics(mean, deviation * (deviation > 3e-7 * np.abs(mean) + MIN_SCALE))


def run_layers(
    source: Tensor,
    tensors: Sequence[Tensor],
    rows: Table,
    *,
    keep_sparse: bool = False,
    even: bool = False,
) -> list[Table]:
    """Returns the flat values of `tensors` where `source` takes the flat `rows`.

    Args:
        source: A symbolic tensor.
        tensors: Others that are made from it.
        rows: Only a batch of them is dense at a time.
        keep_sparse: Whether to store results as sparse matrices, if the rows and they are sparse.
        even: Whether to pad each batch to one size, so that a row's rounding does not depend on
            which rows come with it.
    """
    function = keras.Function(source, list(tensors))
    size = batch_size(function)
    if rows.shape[0] > EAGER_BATCHES * size:
        function, even = traced(function, (size, *source.shape[1:])), True
    parts: list[list[Table]] = [[] for _ in tensors]
    for start in range(0, rows.shape[0], size):
        batch = as_dense(rows[start : start + size])
        count = len(batch)
        batch = np.pad(batch, [(0, size - count), (0, 0)], "edge") if even else batch
        results = function(keras.ops.convert_to_tensor(batch.reshape(-1, *source.shape[1:])))
        for found, result in zip(parts, results, strict=True):
            block = keras.ops.convert_to_numpy(result)[:count].reshape(count, -1)
            found.append(_thinned(block) if keep_sparse and sparse.issparse(rows) else block)
    return [_stack(found) for found in parts]


def batch_size(function: keras.Function) -> int:
    """Returns how many rows keep the largest tensor on the way near the size of a cache."""
    outputs = keras.tree.flatten([operation.output for operation in function.operations])
    widest = max(math.prod(tensor.shape[1:]) for tensor in outputs)
    return int(np.clip(1 << (_BATCH_VALUES // widest).bit_length(), 4, 256))


def fill_missing(rows: Table) -> tuple[Table, NDArray[np.float64]]:
    """Gives each NaN its column's mean, in place, and returns the rows and the means."""
    if sparse.issparse(rows):
        values, columns = rows.data, rows.indices
        missing = np.isnan(values)
        totals = np.bincount(columns, np.where(missing, 0, values), rows.shape[1])
        gaps = columns[missing]
    else:
        values, missing = rows, np.isnan(rows)
        totals, gaps = rows.sum(0, float, where=~missing), missing.nonzero()[1]
    means = totals / np.maximum(rows.shape[0] - np.bincount(gaps, minlength=rows.shape[1]), 1)
    values[missing] = means[gaps]
    return rows, means


def as_dense(rows: Table) -> NDArray[np.float32]:
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float32)


def fixed(layer: keras.Layer, shape: Sequence[int], *weights: NDArray) -> keras.Layer:
    """Builds `layer` for samples of `shape`, and gives it `weights`."""
    layer.build((None, *shape))
    layer.set_weights([np.asarray(values, np.float32) for values in weights])
    return layer


def dense(kernel: NDArray, bias: NDArray, **options: Any) -> keras.Layer:
    return fixed(keras.layers.Dense(len(bias), **FIXED, **options), kernel.shape[:1], kernel, bias)


FIXED = {"kernel_initializer": "zeros"}
"""The options of a layer whose weights are about to be set. The default draws a global seed."""


def _thinned(block: NDArray) -> Table:
    """Returns a block that is mostly zero as a sparse matrix, faster than SciPy would."""
    places = np.flatnonzero(block != 0)
    if len(places) >= 0.2 * block.size:
        return block
    return sparse.csr_array((block.flat[places], np.divmod(places, block.shape[1])), block.shape)


def _stack(blocks: list[Table]) -> Table:
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], "csr")
    return np.concatenate(blocks)
