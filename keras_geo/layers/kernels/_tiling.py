"""Lays a wiring out as dense blocks, and works out the index tables in NumPy.

A tile is a run of outputs, with the inputs that any of them reads. A bucket is a stack of
tiles that are padded to one width. Padding repeats an input that the tile reads anyway.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo.geometry import Wiring
from keras_geo.layers.kernels._ordering import ranks, tile_reads

# A bucket ends once its padding passes this share of all the reads.
_PADDING_SHARE = 0.08
_CHUNKED_READS_PER_OUTPUT = 1.6


class Bucket(NamedTuple):
    inputs: NDArray[np.int32]
    """`(tiles, width)`: the inputs that each tile reads."""
    outputs: NDArray[np.int32]
    """`(tiles, size)`: the outputs in each tile."""
    edges: NDArray[np.int32]
    """`(tiles, size, width)`: the edge at each place of a block, or 0 where there is none."""
    present: NDArray[np.bool_]
    """`(tiles, size, width)`: whether there is one."""


class Tiling(NamedTuple):
    buckets: list[Bucket]
    output_places: NDArray[np.int32]
    """Where each output is, among the buckets' `outputs` flattened and joined."""
    edge_places: NDArray[np.int32]
    """Where each edge is, among the buckets' `edges` flattened and joined."""


def tile(wiring: Wiring, order: NDArray[np.intp], size: int, *, chunk: int, most: int) -> Tiling:
    """Tiles a wiring that has at least one edge.

    Args:
        wiring: What to lay out.
        order: The outputs, in the order in which they fill tiles.
        size: Outputs per tile.
        chunk: How many reads make a bucket that is worth its own operations.
        most: About the most chunks to cut the tiles into. Each takes XLA time to compile.
    """
    reads = tile_reads(wiring, order, size)
    widths = np.diff(reads.indptr)
    # Chunks take less memory, but joining them is a pass over the outputs. That pays only
    # where far more is read than written.
    if reads.nnz < _CHUNKED_READS_PER_OUTPUT * len(order):
        chunk = max(chunk, 2 * reads.nnz)
    groups = list(_group(np.maximum(widths, 1), chunk, most))
    tiles = np.concatenate(groups)
    padded = np.repeat([max(widths[g].max(), 1) for g in groups], [len(g) for g in groups])

    tile_places = ranks(tiles)
    output_tiles, rows = np.divmod(ranks(order), size)
    output_places = tile_places[output_tiles] * size + rows
    row_widths = np.repeat(padded, size)
    row_starts = np.cumsum(row_widths) - row_widths

    inputs, outputs = wiring.edges[:2]
    edge_tiles = output_tiles[outputs].astype(np.int64)
    keys = np.repeat(np.arange(len(widths)), widths) * wiring.shape[0] + reads.indices
    columns = np.searchsorted(keys, edge_tiles * wiring.shape[0] + inputs)
    edge_places = row_starts[output_places[outputs]] + columns - reads.indptr[edge_tiles]

    edges = np.full(row_widths.sum(), -1, np.int32)
    edges[edge_places] = np.arange(wiring.num_edges)
    members = np.resize(order, (len(widths), size)).astype(np.int32)
    buckets = []
    for group in groups:
        first = tile_places[group[0]]
        start, width = row_starts[first * size], padded[first]
        block = edges[start : start + len(group) * size * width].reshape(-1, size, width)
        places = reads.indptr[group, None] + np.minimum(np.arange(width), widths[group, None] - 1)
        sources = reads.indices[places].astype(np.int32)
        buckets.append(Bucket(sources, members[group], np.maximum(block, 0), block >= 0))
    return Tiling(buckets, output_places, edge_places.astype(np.int32))


def _group(widths: NDArray[np.integer], chunk: int, most: int) -> Iterator[NDArray[np.intp]]:
    """Yields groups of tiles of like width, so that a hub pads nothing but other hubs."""
    total = int(widths.sum())
    allowance = max(_PADDING_SHARE * total, chunk / 32)
    chunk = max(chunk, total // most)
    left = np.argsort(-widths, kind="stable")
    while left.size:
        width = int(widths[left[0]])
        count = np.searchsorted(np.cumsum(width - widths[left]), allowance, side="right")
        pieces = min(count, -(-count * width // chunk))
        yield from np.array_split(np.sort(left[:count]), pieces)
        left = left[count:]
