"""The sparse product behind a masked layer, from gathers and batched matrix products."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_geo.geometry import Wiring
from keras_geo.layers.kernels._indexing import Tensor, collect, take_rows, zero_after
from keras_geo.layers.kernels._ordering import locality_order, ranks, tile_reads
from keras_geo.layers.kernels._precision import product
from keras_geo.layers.kernels._tables import constant, gather
from keras_geo.layers.kernels._tiling import Bucket, Tiling, tile

_TILE_SIZES = (1, 2, 4, 8, 16, 32, 64)
_USUAL_BATCH = 64
_CHUNK_VALUES, _MOST_CHUNKS = 2_000_000, 4
# A SavedModel is not compiled, and runs smaller chunks side by side.
_SERVED_PARTS = 4
_FEW_EDGES = 1_000

# Rough nanoseconds of a training step on a CPU. Only their ratios matter.
_PER_GATHERED_VALUE = 1.0
_PER_BLOCK_WEIGHT = 2.2
_PER_MULTIPLY_ADD = 0.026
_PER_TILE = 450.0


class SparseProduct:
    """Computes `y[j] = sum(kernel[e].T @ x[i] for each edge e from i to j)`.

    Tensors are node-major, `(nodes, channels, batch)`, so a gather copies whole rows. Outputs
    are grouped in tiles, each a small dense block. A larger tile gathers fewer rows and
    multiplies more zeros, so its size follows from the wiring, the channels and the batch.

    Args:
        wiring: The edges. There must be at least one.
        tile_size: Fixes the outputs per tile, for tests and tuning.
    """

    def __init__(self, wiring: Wiring, *, tile_size: int | None = None) -> None:
        self._wiring = wiring
        self._tile_size = tile_size or (1 if wiring.num_edges < _FEW_EDGES else None)
        self._reads: dict[int, int] = {}
        self._tilings: dict[tuple[int, ...], Tiling] = {}

    def __call__(self, x: Tensor, kernel: Tensor, *, fast_gradient: bool = True) -> Tensor:
        """Maps `(inputs, c_in, batch)` and `(edges, c_in, c_out)` to `(outputs, c_out, batch)`.

        `fast_gradient` replaces automatic differentiation, which scatters, by gathers.
        """
        # Gathered straight from a variable, the kernel would get a sparse gradient on
        # TensorFlow, which optimizers mistreat where an index repeats.
        kernel = ops.reshape(kernel, kernel.shape)
        if not fast_gradient:
            return self._multiply(x, kernel)

        @ops.custom_gradient
        def multiply(x: Tensor, kernel: Tensor) -> Tensor:
            def gradient(*args: Tensor, upstream: Tensor = None) -> tuple[Tensor, Tensor]:
                dy = args[0] if upstream is None else upstream
                return self._transposed.gradients(x, kernel, dy)

            return self._multiply(x, kernel), gradient

        return multiply(x, kernel)

    def tiling(self, c_in: int, c_out: int, batch: int | None, parts: int = 1) -> Tiling:
        """Returns the layout expected to be fastest, with each chunk in so many `parts`.

        A batch of None is one of unknown size.
        """
        # Rounding to a power of two keeps the number of cached layouts small.
        batch = 1 << (batch - 1).bit_length() if batch and isinstance(batch, int) else _USUAL_BATCH
        size = self._tile_size or self._best_size(c_in, c_out, batch)
        chunk, most = max(1, _CHUNK_VALUES // (c_in * batch * parts)), _MOST_CHUNKS * parts
        if (key := (size, chunk, most)) not in self._tilings:
            order = self._order if size > 1 else np.arange(self._wiring.shape[1])
            self._tilings[key] = tile(self._wiring, order, size, chunk=chunk, most=most)
        return self._tilings[key]

    def lay_out(self, kernel: Tensor) -> Iterator[Tensor]:
        """Yields the blocks that `apply` takes, for weights that will not change."""
        _, c_in, c_out = kernel.shape
        for bucket in self.tiling(c_in, c_out, None, _SERVED_PARTS).buckets:
            yield self._blocks(kernel, bucket)

    def apply(self, x: Tensor, blocks: Iterable[Tensor], c_in: int, c_out: int) -> Tensor:
        """Computes the product from what `lay_out` gave, which is most of a small batch's work."""
        tiling = self.tiling(c_in, c_out, None, _SERVED_PARTS)
        parts = [
            _outputs(own, _tile_rows(x, bucket.inputs), c_out)
            for own, bucket in zip(blocks, tiling.buckets, strict=True)
        ]
        return collect(parts, tiling.output_places)

    def _multiply(self, x: Tensor, kernel: Tensor) -> Tensor:
        tiling = self.tiling(kernel.shape[1], kernel.shape[2], x.shape[2])
        return collect([y for y, *_ in self._parts(x, kernel, tiling)], tiling.output_places)

    def _parts(self, x: Tensor, kernel: Tensor, tiling: Tiling) -> Iterator[tuple[Tensor, ...]]:
        """Yields each bucket's outputs, the rows that it gathered, and what those waited for."""
        y = x
        for bucket in tiling.buckets:
            turn = zero_after(y)
            rows = _tile_rows(x, bucket.inputs, turn)
            y = _outputs(self._blocks(kernel, bucket, turn), rows, kernel.shape[2])
            yield y, rows, turn

    def _blocks(self, kernel: Tensor, bucket: Bucket, turn: Tensor = None) -> Tensor:
        """Returns a bucket's weights as `(tiles, size * c_out, width * c_in)`."""
        tiles, size, width = bucket.edges.shape
        _, c_in, c_out = kernel.shape
        blocks = gather(kernel, self._kernel_rows(bucket), turn=turn)
        # TensorFlow would write a table of booleans into its graph one element at a time.
        present = ops.cast(constant(bucket.present.astype(np.uint8)), "bool")
        blocks = ops.where(present[..., None, None], blocks, ops.zeros((), kernel.dtype))
        blocks = ops.transpose(blocks, (0, 1, 4, 2, 3))
        return ops.reshape(blocks, (tiles, size * c_out, width * c_in))

    def _kernel_rows(self, bucket: Bucket) -> NDArray[np.integer]:
        return bucket.edges

    def _best_size(self, c_in: int, c_out: int, batch: int) -> int:
        best, lowest = 1, np.inf
        for size in _TILE_SIZES:
            if size not in self._reads:
                self._reads[size] = tile_reads(self._wiring, self._order, size).nnz
            reads = self._reads[size]
            cost = (
                reads * c_in * batch * _PER_GATHERED_VALUE
                + reads * size * c_in * c_out * (_PER_BLOCK_WEIGHT + batch * _PER_MULTIPLY_ADD)
                + self._wiring.shape[1] / size * _PER_TILE
            )
            if cost >= lowest:
                break
            best, lowest = size, cost
        return best

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        return locality_order(self._wiring)

    @cached_property
    def _transposed(self) -> _TransposedProduct:
        transposed = _TransposedProduct(self._wiring, self._tile_size)
        own, turned = self._wiring, transposed._wiring
        if own.shape == turned.shape and np.array_equal(own.edges[:2], turned.edges[:2]):
            # Neighbours are mutual, so the layouts that were worked out serve both ways.
            transposed._order, transposed._reads = self._order, self._reads
            transposed._tilings = self._tilings
        return transposed


class _TransposedProduct(SparseProduct):
    """The product along the reversed edges, with the kernel still in its forward order."""

    def __init__(self, forward: Wiring, tile_size: int | None) -> None:
        super().__init__(forward.transpose(), tile_size=tile_size)
        self._forward_edges = np.argsort(forward.edges.inputs, kind="stable").astype(np.int32)

    def gradients(self, x: Tensor, kernel: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the forward product's gradients with respect to `x` and `kernel`.

        One gather of `dy` serves both, so the forward pass's gathers need not be kept.
        """
        _, c_in, c_out = kernel.shape
        tiling, dx, parts = self.tiling(c_out, c_in, x.shape[2]), [], []
        found = self._parts(dy, ops.transpose(kernel, (0, 2, 1)), tiling)
        for bucket, (outputs, rows, turn) in zip(tiling.buckets, found, strict=True):
            tiles, size, width = bucket.edges.shape
            dx.append(outputs)
            blocks = ops.matmul(rows, ops.transpose(_tile_rows(x, bucket.outputs, turn), (0, 2, 1)))
            blocks = ops.reshape(blocks, (tiles, width, c_out, size, c_in))
            parts.append(ops.reshape(ops.transpose(blocks, (0, 3, 1, 4, 2)), (-1, c_in, c_out)))
        edge_places = tiling.edge_places[ranks(self._forward_edges)]
        return collect(dx, tiling.output_places), collect(parts, edge_places)

    def _kernel_rows(self, bucket: Bucket) -> NDArray[np.integer]:
        return self._forward_edges[bucket.edges]


def _outputs(blocks: Tensor, rows: Tensor, channels: int) -> Tensor:
    """Returns a bucket's products as `(outputs, channels, batch)`."""
    count = blocks.shape[0] * blocks.shape[1] // channels
    return ops.reshape(product(ops.matmul, blocks, rows), (count, channels, -1))


def _tile_rows(x: Tensor, table: NDArray[np.int32], turn: Tensor = None) -> Tensor:
    """Returns the rows of `x` in a `(tiles, n)` table as `(tiles, n * channels, batch)`."""
    rows = take_rows(x, table.ravel(), turn)
    return ops.reshape(rows, (len(table), table.shape[1] * x.shape[1], -1))
