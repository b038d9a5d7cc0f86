"""Tensors of a model that is being built, each with its values on the training rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._backend import float32, traced
from keras_geo._data import Rows, as_dense

Tensor = Any

_BATCH_VALUES = 1_500_000
EAGER_BATCHES = 4
"""Tracing a function costs about as much as running this many batches eagerly."""
# Below this share of nonzeros, a sparse matrix is the smaller and the faster.
_SPARSE_SHARE = 0.2


class Features(NamedTuple):
    """A symbolic tensor and its values. The same layers compute them in fitting and in serving."""

    tensor: Tensor
    values: Rows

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
        values = Evaluator(self.tensor, tensors)(self.values, keep_sparse=True)
        return [Features(*pair) for pair in zip(tensors, values, strict=True)]


class Evaluator:
    """Computes the flat values of `tensors` where `source` takes flat rows, a batch at a time."""

    def __init__(self, source: Tensor, tensors: Sequence[Tensor]) -> None:
        self._function = keras.Function(source, list(tensors))
        self._shape = (batch_size(self._function), *source.shape[1:])
        self._graph: Any = None

    def __call__(self, rows: Rows, *, keep_sparse: bool = False) -> list[Rows]:
        """Returns one table for each tensor.

        Args:
            rows: Only a batch of them is dense at a time.
            keep_sparse: Whether results are sparse matrices, if the rows and they are sparse.
        """
        keep_sparse = keep_sparse and sparse.issparse(rows)
        with float32():
            batches = [
                [_as_sparse(block) if keep_sparse else block for block in results]
                for results in self._batches(rows)
            ]
        return [_stack(blocks) for blocks in zip(*batches, strict=True)]

    def _batches(self, rows: Rows) -> Iterator[list[NDArray]]:
        size = self._shape[0]
        if self._graph is None and rows.shape[0] > EAGER_BATCHES * size:
            self._graph = traced(self._function, self._shape)
        for start in range(0, rows.shape[0], size):
            batch = as_dense(rows[start : start + size])
            count = len(batch)
            if count < size and self._graph:
                batch = np.pad(batch, [(0, size - count), (0, 0)], "edge")
            x = keras.ops.convert_to_tensor(batch.reshape(-1, *self._shape[1:]))
            results = (self._graph or self._function)(x)
            yield [keras.ops.convert_to_numpy(y)[:count].reshape(count, -1) for y in results]


def batch_size(function: keras.Function) -> int:
    """Returns how many rows keep the largest tensor on the way near the size of a cache."""
    return int(np.clip(1 << (_BATCH_VALUES // widest(function)).bit_length(), 4, 1_024))


def widest(function: keras.Function) -> int:
    """Returns how many values a row has in the largest tensor on the way."""
    outputs = keras.tree.flatten([operation.output for operation in function.operations])
    return max(math.prod(tensor.shape[1:]) for tensor in outputs)


def flatten(x: Tensor) -> Tensor:
    return x if len(x.shape) == 2 else keras.layers.Flatten("channels_last")(x)


def with_weights(layer: keras.Layer, shape: Sequence[int], *weights: NDArray) -> keras.Layer:
    """Builds `layer` for samples of `shape`, and gives it `weights`."""
    layer.build((None, *shape))
    layer.set_weights([np.asarray(values, np.float32) for values in weights])
    return layer


def dense(kernel: NDArray, bias: NDArray, **options: Any) -> keras.Layer:
    layer = keras.layers.Dense(len(bias), **{**FIXED, **options})
    return with_weights(layer, kernel.shape[:1], kernel, bias)


FIXED = {"kernel_initializer": "zeros", "trainable": False}
"""The options of a layer whose weights are about to be set. The default draws a global seed."""


def _as_sparse(block: NDArray) -> Rows:
    """Returns a block that is mostly zero as a sparse matrix, faster than SciPy would."""
    places = np.flatnonzero(block != 0)
    if len(places) >= _SPARSE_SHARE * block.size:
        return block
    return sparse.csr_array((block.flat[places], np.divmod(places, block.shape[1])), block.shape)


def _stack(blocks: Sequence[Rows]) -> Rows:
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], "csr")
    return np.concatenate(blocks)
