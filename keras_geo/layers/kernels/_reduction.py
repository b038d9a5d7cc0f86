"""Averages and maxima over the inputs that each output reads."""

from functools import cached_property

import numpy as np
from keras import ops

from keras_geo.geometry import Wiring
from keras_geo.layers.kernels._indexing import Tensor, collect
from keras_geo.layers.kernels._tables import constant, gather
from keras_geo.layers.kernels._tiling import Tiling, tile

_CHUNK_READS, _MOST_CHUNKS = 20_000, 4


class SparseReduction:
    """Reduces the first axis of a matrix along a wiring."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._tiling = _rows(wiring)
        self._shares = edge_shares(wiring)

    def average(self, x: Tensor, *, fast_gradient: bool = True) -> Tensor:
        """Returns the weighted mean, or 0 for an output that reads nothing."""
        if not fast_gradient:
            return _weighted_sum(x, self._tiling, self._shares)

        @ops.custom_gradient
        def average(x: Tensor) -> Tensor:
            def gradient(*args: Tensor, upstream: Tensor = None) -> Tensor:
                return _weighted_sum(args[0] if upstream is None else upstream, *self._transposed)

            return _weighted_sum(x, self._tiling, self._shares), gradient

        return average(x)

    def max(self, x: Tensor) -> Tensor:
        """Returns the maximum. Every output must read something."""
        rows = (gather(x, bucket.inputs) for bucket in self._tiling.buckets)
        parts = [ops.max(row, axis=1, initial=-np.inf) for row in rows]
        return collect(parts, self._tiling.output_places)

    @cached_property
    def _transposed(self) -> tuple[Tiling, np.ndarray]:
        order = np.argsort(self._wiring.edges.inputs, kind="stable")
        return _rows(self._wiring.transpose()), self._shares[order]


def edge_shares(wiring: Wiring) -> np.ndarray:
    """Returns each edge's share of its output's weighted mean."""
    _, outputs, weights, _ = wiring.edges
    shares = np.ones(wiring.num_edges) if weights is None else weights
    return shares / np.bincount(outputs, shares)[outputs]


def _rows(wiring: Wiring) -> Tiling:
    return tile(wiring, np.arange(wiring.shape[1]), 1, chunk=_CHUNK_READS, most=_MOST_CHUNKS)


def _weighted_sum(x: Tensor, tiling: Tiling, shares: np.ndarray) -> Tensor:
    # In half precision, a long sum stops growing.
    dtype = "float64" if ops.dtype(x) == "float64" else "float32"
    wide = ops.cast(x, dtype)
    parts = []
    for bucket in tiling.buckets:
        table = np.where(bucket.present, shares[bucket.edges], 0).astype(dtype)
        rows = gather(wide, bucket.inputs)
        parts.append(ops.sum(rows * constant(table[:, 0, :, None]), axis=1))
    return ops.cast(collect(parts, tiling.output_places), x.dtype)
