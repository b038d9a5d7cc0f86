"""Orders a wiring's outputs so that those next to each other read the same inputs."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo.geometry import Wiring, pair_nodes

# Pairs of outputs that need at most this share of their separate reads are as good as a line's.
_GOOD_SHARE = 0.75
_MATCHED_LEVELS = 4
# Matching compares each reader of an input with this many of its other readers.
_WINDOW = 8


def locality_order(wiring: Wiring) -> NDArray[np.intp]:
    """Returns the outputs in an order whose runs of 2, 4, 8 ... make good tiles."""
    nodes = np.arange(wiring.shape[1])
    orders = [nodes]
    if len(wiring.factors) > 1:
        # Two rows at a time, column by column: a run of four is a 2 x 2 block.
        row, column = np.divmod(nodes, wiring.factors[-1].shape[1])
        orders.append(np.lexsort((row, column, row // 2)))
    if min(tile_reads(wiring, order, 2).nnz for order in orders) > _GOOD_SHARE * wiring.num_edges:
        orders.append(_matched_order(wiring))
    return min(orders, key=lambda order: tile_reads(wiring, order, 4).nnz)


def tile_reads(wiring: Wiring, order: NDArray[np.intp], size: int) -> sparse.csr_array:
    """Returns the `(tiles, inputs)` pattern of what each run of `size` outputs reads."""
    tiles = ranks(order)[wiring.edges.outputs] // size
    return sparse.csr_array(
        (np.ones(wiring.num_edges, bool), (tiles, wiring.edges.inputs)),
        shape=(-(-len(order) // size), wiring.shape[0]),
    )


def ranks(order: NDArray[np.integer]) -> NDArray[np.int32]:
    """Inverts a permutation."""
    result = np.empty(len(order), np.int32)
    result[order] = np.arange(len(order))
    return result


def _matched_order(wiring: Wiring) -> NDArray[np.intp]:
    """Pairs the outputs that share most inputs, then pairs the pairs, and so on."""
    order = np.arange(wiring.shape[1])
    for level in range(_MATCHED_LEVELS):
        size = 2**level
        count = len(order) // size
        if count < 3:
            break
        parents = pair_nodes(_overlaps(tile_reads(wiring, order, size)[:count]), np.ones(count))
        alone = np.bincount(parents)[parents] == 1
        runs = order[: count * size].reshape(count, size)
        runs[:] = runs[np.lexsort((parents, alone))]
    return order


def _overlaps(reads: sparse.csr_array) -> sparse.csr_array:
    """Estimates how many inputs two tiles share, in time linear in `reads`, hubs or not."""
    entries = reads.tocsc().tocoo()
    counts = sparse.csr_array((reads.shape[0],) * 2, dtype=np.float32)
    for step in range(1, _WINDOW + 1):
        same = entries.col[step:] == entries.col[:-step]
        pairs = (entries.row[step:][same], entries.row[:-step][same])
        counts += sparse.csr_array((np.ones(same.sum(), np.float32), pairs), shape=counts.shape)
    return counts + counts.T
