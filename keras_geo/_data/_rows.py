"""Which rows a fit learns from, which of them choose its paths, and their inner splits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo._data._copies import find_copies, merge_copies
from keras_geo._data._splits import Splits, inner_splits, keep_apart
from keras_geo._data._tables import Indices, Rows

# Paths are chosen on a sample whose features, and the products of its rows, fit in memory.
_SAMPLED_ROWS, _FEWEST_SAMPLED, _SAMPLED_VALUES = 8_000, 500, 100_000_000
# A sample has this many rows of each class that has them, or else what there is room for.
_ROWS_PER_CLASS = 20


class RowPlan(NamedTuple):
    """Indices into the table, except that `splits` index `sample`."""

    rows: Indices
    """Those that take part."""
    weights: NDArray[np.float64]
    """One for each row of the table."""
    sample: Indices
    splits: Splits
    whole_split: Splits
    """If the sample is only a part: its first split, with every other row that may train."""


def plan_rows(
    X: Rows,
    targets: NDArray,
    weights: NDArray[np.float64],
    groups: Indices | None,
    random: np.random.Generator,
    *,
    time_ordered: bool,
) -> RowPlan:
    """Unless the rows are in time order, the plan does not depend on their order."""
    rows = np.flatnonzero(weights)
    numbers, are_copies = find_copies(X, rows)
    if are_copies and not time_ordered:
        # Copies with one target become one heavier row, so repeating a row equals weighting it.
        keys = [numbers[:, None], targets] + ([] if groups is None else [groups[:, None]])
        rows, weights = merge_copies(np.hstack(keys), weights)
    elif not time_ordered:
        rows = rows[np.lexsort((*targets[rows].T, numbers[rows]))]
    size = np.clip(_SAMPLED_VALUES * X.shape[0] // max(X.size, 1), _FEWEST_SAMPLED, _SAMPLED_ROWS)
    sample = rows[_stratified_sample(targets[rows, 0], size)]
    copies = numbers if are_copies else None
    splits = inner_splits(
        targets[sample, 0],
        random,
        groups=None if groups is None else groups[sample],
        copies=None if copies is None else copies[sample],
        time_ordered=time_ordered,
    )
    whole_split = []
    if len(sample) < len(rows) and splits:
        held = sample[splits[0][1]]
        train = rows[rows < held.min()] if time_ordered else np.setdiff1d(rows, held)
        whole_split = keep_apart(keep_apart([(train, held)], groups), copies)
    return RowPlan(rows, weights, sample, splits, whole_split)


def _stratified_sample(strata: NDArray, size: int) -> Indices:
    """Returns sorted indices, evenly spaced in the order of `strata`, with some of each class."""
    if len(strata) <= size:
        return np.arange(len(strata))
    order = np.argsort(strata, kind="stable")
    chosen = order[np.linspace(0, len(order) - 1, size).astype(int)]
    if strata.dtype.kind == "i":
        least = min(_ROWS_PER_CLASS, size // (strata.max() + 1) + 1)
        is_scarce = np.bincount(strata[chosen], minlength=strata.max() + 1)[strata[order]] < least
        ranks = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
        chosen = np.append(chosen, order[is_scarce & (ranks < least)])
    return np.unique(chosen)
