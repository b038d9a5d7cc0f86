"""The product behind a layer that shares its weights along some factors of a wiring."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_geo.geometry import ProductWiring, Wiring
from keras_geo.layers.kernels._convolution import convolve, find_window, pad
from keras_geo.layers.kernels._indexing import Tensor, along, take_rows
from keras_geo.layers.kernels._precision import product
from keras_geo.layers.kernels._product import SparseProduct
from keras_geo.layers.kernels._reduction import edge_shares
from keras_geo.layers.kernels._tables import constant

# A convolution is so much faster per operation that it may multiply this many times too much.
_MAX_WASTE = 16
# Up to this many channels, a two-axis convolution with a third axis in its channels is faster.
_FOLDED_CHANNELS = 128


class _Factor:
    """One factor of the wiring, and the kernel rows that its edges use."""

    def __init__(self, wiring: Wiring, shared: bool) -> None:
        self.wiring, self.shared = wiring, shared
        taps = wiring.edges.taps
        self.rows = taps if shared and taps is not None else np.arange(wiring.num_edges)
        self.num_rows = int(self.rows.max()) + 1
        self.window = find_window(wiring) if shared else None

    @cached_property
    def by_tap(self) -> Wiring:
        """Wires the inputs to an output for each pair of tap and output."""
        inputs, outputs = self.wiring.edges[:2]
        shape = (self.wiring.shape[0], self.wiring.shape[1] * self.num_rows)
        return Wiring(
            inputs, self.rows.astype(np.int64) * self.wiring.shape[1] + outputs, shape=shape
        )

    @cached_property
    def _by_tap_product(self) -> SparseProduct:
        return SparseProduct(self.by_tap)

    def tap_means(self, x: Tensor, fast_gradient: bool) -> Tensor:
        """Maps `(inputs, ...)` to the means that the taps read, as `(taps * outputs, 1, rest)`."""
        dtype = "float64" if ops.dtype(x) == "float64" else "float32"
        shares = ops.cast(constant(edge_shares(self.by_tap).astype(dtype)[:, None, None]), x.dtype)
        rows = ops.reshape(x, (x.shape[0], 1, -1))
        return self._by_tap_product(rows, shares, fast_gradient=fast_gradient)

    def spread(self, x: Tensor, fast_gradient: bool) -> Tensor:
        """Maps `(a, b, inputs, c)` to `(a, taps, b, outputs, c)`, the mean that each tap reads."""
        (a, b, inputs, _), outputs = x.shape, self.wiring.shape[1]
        if self.window:
            x, stride = pad(x, [self.window], first=2), self.window.stride
            return ops.stack([along(x, 2, t, t + inputs, stride) for t in range(self.num_rows)], 1)
        means = self.tap_means(ops.transpose(x, (2, 0, 1, 3)), fast_gradient)
        means = ops.reshape(means, (self.num_rows, outputs, a, b, -1))
        return ops.transpose(means, (2, 0, 3, 1, 4))

    def dense(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Returns `(inputs, outputs)` tables of each edge's kernel row, and of its multiplier."""
        rows, scales = np.zeros(self.wiring.shape, np.intp), np.zeros(self.wiring.shape)
        rows[self.wiring.edges[:2]], scales[self.wiring.edges[:2]] = self.rows, 1
        if self.shared:
            inputs, slots = self.by_tap.edges[:2]
            scales[inputs, slots % self.wiring.shape[1]] = edge_shares(self.by_tap)
        return rows, scales


class SharedProduct:
    """Computes `y[j] = sum(kernel[t].T @ mean(x[i] for each i that j reads by tap t))`.

    Along an unshared factor, each edge is a tap of its own. Lines and circles run on a native
    convolution, with any small factors folded into its channels. Otherwise the taps' means
    become channels, and a sparse product does the rest.
    """

    def __init__(self, wiring: Wiring, shared: Sequence[bool]) -> None:
        self._wiring = wiring
        self._factors = [_Factor(*pair) for pair in zip(wiring.factors, shared, strict=True)]

    @property
    def rows(self) -> tuple[int, ...]:
        """The number of kernel rows along each factor: its taps, or else its edges."""
        return tuple(factor.num_rows for factor in self._factors)

    def connections(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """Returns each edge's input, its output, its kernel row, and its share of that row."""
        found: NDArray = np.zeros((3, 1), np.int64)
        shares: NDArray = np.ones(1)
        for factor in self._factors:
            own, parts = (
                np.array([*factor.wiring.edges[:2], factor.rows]),
                np.ones(len(factor.rows)),
            )
            if factor.shared:
                inputs, slots = factor.by_tap.edges[:2]
                own = np.array([inputs, *np.divmod(slots, factor.wiring.shape[1])[::-1]])
                parts = edge_shares(factor.by_tap)
            sizes = np.array([*factor.wiring.shape, factor.num_rows])[:, None, None]
            found = (found[..., None] * sizes + own[:, None]).reshape(3, -1)
            shares = np.kron(shares, parts)
        return found[0], found[1], found[2], shares

    def __call__(
        self,
        x: Tensor,
        kernel: Tensor,
        *,
        fast_gradient: bool = True,
        finish: Callable[[Tensor], Tensor] = lambda y: y,
    ) -> Tensor:
        """Maps `(batch, inputs, c_in)` and `(rows, c_in, c_out)` to `(batch, outputs, c_out)`.

        `finish` treats every node alike. Applied straight to a convolution, it is fused with it.
        """
        # The reshape also keeps TensorFlow from giving the variable a sparse gradient, which
        # optimizers mistreat where a tap repeats.
        kernel = ops.reshape(kernel, (*self.rows, *kernel.shape[1:]))
        if axes := self._convolved_axes(max(kernel.shape[-2:])):
            return self._convolve(x, kernel, axes, finish)
        if len(self._factors) == 1 and self._factors[0].shared:
            return ops.transpose(finish(self._by_taps(x, kernel, fast_gradient)), (1, 0, 2))
        return finish(self._unfold(x, kernel, fast_gradient))

    def _by_taps(self, x: Tensor, kernel: Tensor, fast_gradient: bool) -> Tensor:
        """Returns `(outputs, batch, c_out)`. With the channels last, transposes are quick."""
        taps, c_in, c_out = kernel.shape
        means = self._factors[0].tap_means(ops.transpose(x, (1, 0, 2)), fast_gradient)
        means = ops.transpose(ops.reshape(means, (taps, -1, c_in)), (1, 0, 2))
        kernel = ops.reshape(kernel, (taps * c_in, c_out))
        y = product(ops.matmul, ops.reshape(means, (-1, taps * c_in)), kernel)
        return ops.reshape(y, (self._wiring.shape[1], -1, c_out))

    def _convolved_axes(self, channels: int) -> list[int]:
        sizes = [factor.wiring.shape[0] for factor in self._factors]
        waste = [math.prod(f.wiring.shape) / f.wiring.num_edges for f in self._factors]
        axes = [axis for axis, factor in enumerate(self._factors) if factor.window]
        axes = sorted(axes, key=lambda axis: -sizes[axis])[:3]
        thin = len(axes) == 3 and sizes[axes[2]] * channels <= _FOLDED_CHANNELS
        for kept in (axes[:2], axes) if thin else (axes,):
            if math.prod(w for axis, w in enumerate(waste) if axis not in kept) <= _MAX_WASTE:
                return sorted(kept)
        return []

    def _convolve(
        self, x: Tensor, kernel: Tensor, axes: list[int], finish: Callable[[Tensor], Tensor]
    ) -> Tensor:
        c_in, c_out = kernel.shape[-2:]
        folded = [axis for axis in range(len(self._factors)) if axis not in axes]
        order = axes + folded
        inputs, outputs = zip(*(factor.wiring.shape for factor in self._factors), strict=True)
        widths = [self.rows[axis] for axis in axes]
        kernel = _reorder(kernel, order)
        if folded:
            kernel = ops.reshape(kernel, (math.prod(widths), -1, c_in, c_out))
            kernel = self._fold(kernel, [self._factors[axis] for axis in folded])
            kernel = ops.reshape(kernel, (*widths, *kernel.shape[1:]))
        x = _reorder(_reshape(x, (*inputs, c_in)), order, first=1)
        x = _reshape(x, (*(inputs[axis] for axis in axes), kernel.shape[-2]))
        y = convolve(x, kernel, [w for axis in axes if (w := self._factors[axis].window)])
        y = finish(_reshape(y, (*(outputs[axis] for axis in order), c_out)))
        y = _reorder(y, np.argsort(order).tolist(), first=1)
        return _reshape(y, (self._wiring.shape[1], c_out))

    @staticmethod
    def _fold(kernel: Tensor, factors: list[_Factor]) -> Tensor:
        """Maps `(taps, rows, c_in, c_out)` to dense `(taps, inputs * c_in, outputs * c_out)`."""
        rows: NDArray = np.zeros((1, 1), np.intp)
        scales: NDArray = np.ones((1, 1))
        for factor in factors:
            own_rows, own_scales = factor.dense()
            rows = np.kron(rows * factor.num_rows, np.ones_like(own_rows)) + np.tile(
                own_rows, rows.shape
            )
            scales = np.kron(scales, own_scales)
        taps, _, c_in, c_out = kernel.shape
        blocks = ops.take(kernel, rows.astype(np.int32), axis=1)
        blocks = blocks * ops.convert_to_tensor(scales[..., None, None], kernel.dtype)
        blocks = ops.transpose(blocks, (0, 1, 3, 2, 4))
        return ops.reshape(blocks, (taps, len(rows) * c_in, rows.shape[1] * c_out))

    def _unfold(self, x: Tensor, kernel: Tensor, fast_gradient: bool) -> Tensor:
        c_in, c_out = kernel.shape[-2:]
        shared = [axis for axis, factor in enumerate(self._factors) if factor.shared]
        unshared = [axis for axis, factor in enumerate(self._factors) if not factor.shared]
        inputs, outputs = zip(*(factor.wiring.shape for factor in self._factors), strict=True)
        last, ahead = len(self._factors), math.prod(inputs[axis] for axis in unshared)
        order = (*unshared, last, *shared)
        x = ops.transpose(ops.reshape(x, (-1, *inputs, c_in)), (*(axis + 1 for axis in order), 0))
        # The shared factors ride along with the batch, and each adds its taps to the channels.
        channels, places = c_in, 1
        for axis in shared:
            factor = self._factors[axis]
            x = ops.reshape(x, (ahead * channels, places, inputs[axis], -1))
            x = factor.spread(x, fast_gradient)
            channels, places = channels * factor.num_rows, places * outputs[axis]
        kernel = ops.transpose(kernel, (*unshared, last, *shared, last + 1))
        multiply, edge_order = self._unshared_product
        kernel = take_rows(ops.reshape(kernel, (-1, channels, c_out)), edge_order)
        y = multiply(ops.reshape(x, (ahead, channels, -1)), kernel, fast_gradient=fast_gradient)
        y = ops.reshape(y, (*((*outputs, c_out)[axis] for axis in order), -1))
        y = ops.transpose(y, (last + 1, *np.argsort(order).tolist()))
        return ops.reshape(y, (-1, self._wiring.shape[1], c_out))

    @cached_property
    def _unshared_product(self) -> tuple[SparseProduct, Any]:
        """The product over the unshared factors, and the kernel row of each of its edges."""
        wirings = [f.wiring for f in self._factors if not f.shared] or [Wiring.identity(1)]
        outputs = reduce(
            lambda keys, w: np.add.outer(keys * w.shape[1], w.edges.outputs).ravel(),
            wirings,
            np.zeros(1, np.int64),
        )
        wiring = wirings[0] if len(wirings) == 1 else ProductWiring(wirings)
        return SparseProduct(wiring), np.argsort(outputs, kind="stable").astype(np.int32)


def _reshape(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Reshapes each sample. A reshape that changes nothing would still keep others from fusing."""
    return x if tuple(x.shape[1:]) == shape else ops.reshape(x, (-1, *shape))


def _reorder(x: Tensor, order: Sequence[int], *, first: int = 0) -> Tensor:
    """Permutes a run of axes that starts at `first`."""
    if list(order) == sorted(order):
        return x
    moved = (first + axis for axis in order)
    return ops.transpose(x, (*range(first), *moved, *range(first + len(order), len(x.shape))))
