"""Cuts a table's columns where they stop resembling each other: into channels, or into blocks."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from keras_geo.learn._agreement import MIN_COLUMNS, Cells, Points, likeness
from keras_geo.learn._columns import chance_correlation

MOST_CHANNELS = 256
# At a break, the distance `1 - r` is this many times that of the steps around it.
_BREAK = 2
# So many breaks at even intervals are no accident, even if they are slight.
_MANY, _SLIGHT = 5, 1.4
# One break alone could be the seam between a spectrometer's detectors, unless it is this wide.
_WIDE_BREAK = 0.3
_NEARLY_ALL = 0.8
_RARELY, _STANDARD_ERRORS = 1e-3, 3
# Blocks are sought at these distances. Within one, every step is this many times shorter.
_CUTS, _CLEAR = (0.2, 0.35, 0.5, 0.7), 1.5


def equal_runs(points: Points, order: Cells) -> Cells | None:
    """Returns the order as `(channels, steps)`, if it breaks at even intervals."""
    lengths = np.arange(max(MIN_COLUMNS // 2, len(order) // MOST_CHANNELS), len(order) // 2 + 1)
    for length in lengths[len(order) % lengths == 0]:
        seams = np.arange(length, len(order), length)[:, None] + np.arange(-3, 3)
        distances = 1 - likeness(points, order[seams[:, :-1]], order[seams[:, 1:]])
        around = np.delete(distances, 2, axis=1)
        least = _BREAK * around.max(axis=1) if len(seams) < _MANY else _SLIGHT * around.mean(axis=1)
        least = np.maximum(least, _WIDE_BREAK * (len(seams) == 1) + 1e-6)
        if np.mean(distances[:, 2] > least) >= _NEARLY_ALL:
            return order.reshape(-1, length)
    return None


def aligned(points: Points, runs: Cells) -> Cells:
    """Turns each run the way in which it best matches those already placed, from the clearest."""
    both = np.stack([runs, runs[:, ::-1]])
    matches = np.array([[_match(points, runs, run) for run in ways] for ways in both])
    strength = matches.max(axis=0)
    tree = csgraph.minimum_spanning_tree(strength.max() + 1 - strength)
    order, parents = csgraph.breadth_first_order(tree, 0, directed=False)
    turned = np.zeros(len(runs), int)
    for run in order[1:]:
        turned[run] = turned[parents[run]] ^ matches[:, run, parents[run]].argmax()
    return both[turned, np.arange(len(runs))]


def are_simultaneous(points: Points, runs: Cells) -> bool:
    """Whether each run follows some other one step by step, and less when it is reversed."""
    for number, run in enumerate(runs):
        others = np.delete(runs, number, axis=0)
        forth, back = (_match(points, others, way).max() for way in (run, run[::-1]))
        if forth <= max(_STANDARD_ERRORS, back):
            return False
    return True


def _match(points: Points, runs: Cells, run: Cells) -> Points:
    """Returns the size of each run's correlation with `run`, in standard errors over the rows."""
    step = 1 + len(run) // 16
    own = points[run[::step]]
    terms = np.array([np.einsum("ij,ij->j", points[other[::step]], own) for other in runs])
    terms = terms.reshape(len(runs), 2, -1).sum(axis=1)
    return np.abs(terms.sum(axis=1)) / (np.linalg.norm(terms, axis=1) + 1e-30)


def separate_sets(points: Points, links: Cells, *, strict: bool, least: float) -> Iterator[Cells]:
    """Yields large sets of columns that short `links` join to each other, and to nothing else.

    The links that leave a set are clearly longer than any that it needs. Unless `strict`, it is
    enough that they could be chance. They are never shorter than the distance `least`.
    """
    blocks = np.array_split(links, 1 + len(links) * points.shape[1] // 4_000_000)
    distances = np.concatenate([1 - likeness(points, *block.T) for block in blocks])
    graph = sparse.csr_array((np.abs(distances) + 1e-9, tuple(links.T)), (len(points),) * 2)
    tree, is_free = csgraph.minimum_spanning_tree(graph).tocoo(), np.ones(len(points), bool)
    widest = 1 - chance_correlation(_RARELY / len(points), points.shape[1] // 2)
    widest = max(widest, least)
    for cut in [*(cut for cut in _CUTS if least <= cut < widest), widest]:
        kept = (tree.data < cut) & is_free[tree.row] & is_free[tree.col]
        joined = sparse.csr_array((tree.data[kept], (tree.row[kept], tree.col[kept])), tree.shape)
        parts = csgraph.connected_components(joined, directed=False)[1]
        for part in np.flatnonzero(np.bincount(parts) >= MIN_COLUMNS):
            longest = tree.data[kept & (parts[tree.row] == part)].max()
            if _CLEAR * longest < cut or (cut == widest and not strict):
                is_free[parts == part] = False
                yield np.flatnonzero(parts == part)
