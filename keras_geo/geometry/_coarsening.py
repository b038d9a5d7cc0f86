"""Merges the nodes of a weighted graph in pairs, in time near-linear in its edges."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_MAX_ROUNDS = 24


def pair_nodes(adjacency: sparse.csr_array, sizes: NDArray[np.floating]) -> NDArray[np.intp]:
    """Returns the parent of each node, with parents numbered in the order of their children.

    Strongly joined and small nodes pair first. Nodes left over then pair with another that
    has the same best neighbour, so the leaves of a hub merge too. Nodes from different
    connected parts never merge.

    Args:
        adjacency: Symmetric positive edge strengths, with nothing on the diagonal.
        sizes: How many nodes of the finest level each node stands for.
    """
    count = len(sizes)
    entries = adjacency.tocoo()
    rows, cols = entries.row, entries.col
    # The jitter is symmetric, and keeps ties and smooth trends from matching one pair a round.
    noise = np.random.default_rng(0).random(count)
    jitter = 1 + 0.1 * ((noise[rows] + noise[cols]) % 1)
    scores = entries.data * jitter / (sizes[rows] * sizes[cols])

    nodes = np.arange(count)
    partners = nodes.copy()
    favourites = choices = _best_neighbors(rows, cols, scores, count)
    for _ in range(_MAX_ROUNDS):
        mutual = (choices >= 0) & (choices[choices] == nodes)
        partners[mutual] = choices[mutual]
        free = ~(mutual[rows] | mutual[cols])
        rows, cols, scores = rows[free], cols[free], scores[free]
        if not rows.size:
            break
        choices = _best_neighbors(rows, cols, scores, count)

    left = np.flatnonzero((partners == nodes) & (favourites >= 0))
    left = left[np.argsort(favourites[left], kind="stable")]
    shared = favourites[left]
    ranks = np.arange(len(left)) - np.searchsorted(shared, shared)
    seconds = np.flatnonzero(ranks % 2 == 1)
    partners[left[seconds]] = left[seconds - 1]
    return np.unique(np.minimum(nodes, partners), return_inverse=True)[1]


def _best_neighbors(
    rows: NDArray[np.integer], cols: NDArray[np.integer], scores: NDArray[np.floating], count: int
) -> NDArray[np.intp]:
    """Returns each node's highest-scoring neighbour, or -1 where it has none."""
    best = np.zeros(count)
    np.maximum.at(best, rows, scores)
    winners = scores == best[rows]
    choices = np.full(count, -1)
    choices[rows[winners]] = cols[winners]
    return choices
