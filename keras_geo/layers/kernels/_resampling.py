"""Pooling and unpooling, one factor of a product at a time."""

import math

import numpy as np
from keras import ops

from keras_geo.geometry import Wiring
from keras_geo.layers.kernels._indexing import Tensor, along, to_batch_first, to_node_major
from keras_geo.layers.kernels._reduction import SparseReduction


class Resampler:
    """Maps `(batch, inputs, channels)` to `(batch, outputs, channels)` by "average" or "max"."""

    def __init__(self, wiring: Wiring, mode: str) -> None:
        self._wiring, self._mode = wiring, mode
        self._reductions = [
            None if _is_regular(factor) else SparseReduction(factor) for factor in wiring.factors
        ]

    def __call__(self, x: Tensor, *, fast_gradient: bool = True) -> Tensor:
        sizes, channels = [factor.shape[0] for factor in self._wiring.factors], x.shape[2]
        if not any(self._reductions):
            for axis, factor in enumerate(self._wiring.factors):
                x = ops.reshape(x, (-1, sizes[axis], math.prod(sizes[axis + 1 :]) * channels))
                x = self._regular(x, factor.shape[1])
            return ops.reshape(x, (-1, self._wiring.shape[1], channels))
        x, done = to_node_major(x), 1
        for factor, reduction in zip(self._wiring.factors, self._reductions, strict=True):
            inputs, outputs = factor.shape
            x = ops.reshape(x, (done, inputs, -1))
            if reduction is None:
                x = self._regular(x, outputs)
            else:
                rows = ops.reshape(ops.transpose(x, (1, 0, 2)), (inputs, -1))
                if self._mode == "max":
                    rows = reduction.max(rows)
                else:
                    rows = reduction.average(rows, fast_gradient=fast_gradient)
                x = ops.transpose(ops.reshape(rows, (outputs, done, -1)), (1, 0, 2))
            done *= outputs
        return to_batch_first(ops.reshape(x, (done, channels, -1)))

    def _regular(self, x: Tensor, outputs: int) -> Tensor:
        """Halves, keeps or doubles the middle axis, with no table."""
        before, inputs, after = (size if isinstance(size, int) else -1 for size in x.shape)
        if before == after == -1:
            before = ops.shape(x)[0]
        if outputs == inputs:
            return x
        if outputs > inputs:
            pairs = ops.stack([x, x], axis=2)
            return along(ops.reshape(pairs, (before, 2 * inputs, after)), 1, 0, outputs)
        if inputs % 2:
            x = ops.concatenate([x, along(x, 1, -1, None)], axis=1)
        pairs = ops.reshape(x, (before, outputs, 2, after))
        first, second = ops.unstack(pairs, 2, axis=2)
        return ops.maximum(first, second) if self._mode == "max" else first * 0.5 + second * 0.5


def _is_regular(wiring: Wiring) -> bool:
    """Whether fine node `k` is joined to coarse node `k // 2` alone, or each node to itself."""
    inputs, outputs, weights, _ = wiring.edges
    fine, coarse = (inputs, outputs) if wiring.shape[0] >= wiring.shape[1] else (outputs, inputs)
    step = 1 if wiring.shape[0] == wiring.shape[1] else 2
    return (
        weights is None
        and np.array_equal(fine, np.arange(max(wiring.shape)))
        and np.array_equal(coarse, fine // step)
    )
