"""Divides rows into folds that respect classes, groups, copies and time."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from keras_geo._data._tables import Indices

Splits = list[tuple[Indices, Indices]]
"""Pairs of training rows and held-out rows."""

# This many held-out rows rank models well enough, so further folds are not worth their time.
_ENOUGH_HELD = 1_000
# Up to here ten folds are cheap, and their larger training sets matter.
_FEW_ROWS = 200
# scikit-learn places groups one by one. Past this many that is slow, and their sizes even out.
_MANY_GROUPS = 300


def read_groups(groups: Any, count: int) -> Indices | None:
    """Numbers the groups in the order in which they first appear."""
    if groups is None:
        return None
    values = np.asarray(groups, object)
    if values.shape != (count,):
        raise ValueError(
            f"`groups` has shape {values.shape}, and X has {count} rows. Pass one group per row."
        )
    numbers = pd.factorize(values)[0]
    if numbers.min() < 0:
        raise ValueError(
            f"`groups` is missing in row {numbers.argmin()}. Give it a group, or leave it out."
        )
    if not numbers.any():
        raise ValueError(
            f"Every row is in one group, {values[0]!r}, so none can be held out. "
            "Pass at least two groups, or leave `groups` out."
        )
    return numbers


def make_splits(
    strata: NDArray,
    count: int,
    random: np.random.Generator,
    *,
    groups: Indices | None = None,
    copies: Indices | None = None,
    time_ordered: bool = False,
) -> Splits:
    """Returns up to `count` splits. No group, and no set of copies, is on both sides.

    Args:
        strata: A label or a quantity for each row, which each fold gets its share of.
        count: The number of folds.
        random: Orders the groups of a stratum.
        groups: The group of each row.
        copies: A number for each row, which its copies share.
        time_ordered: Whether to hold out stretches of the later half, and to train on what
            comes before each. The latest comes first.
    """
    if time_ordered:
        stretches = np.array_split(np.arange(len(strata) // 2, len(strata)), count)[::-1]
        splits = keep_apart([(np.arange(held[0]), held) for held in stretches if held.size], groups)
        if groups is not None and np.ptp(groups) and not splits:
            raise ValueError(
                "Every group goes on into the later rows, so no split can keep both groups apart "
                "and time in order. Choose the one that new rows will differ in."
            )
    else:
        units = next(u for u in (groups, copies, np.arange(len(strata))) if u is not None)
        folds = _folds(strata, pd.factorize(units)[0], count, random)
        splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count)]
    return keep_apart(splits, copies)


def keep_apart(splits: Splits, units: Indices | None) -> Splits:
    """Takes out of training the rows whose unit is held out, and drops any empty split."""
    if units is not None:
        splits = [(train[~np.isin(units[train], units[held])], held) for train, held in splits]
    return [(train, held) for train, held in splits if train.size and held.size]


def inner_splits(
    strata: NDArray,
    random: np.random.Generator,
    *,
    groups: Indices | None = None,
    copies: Indices | None = None,
    time_ordered: bool = False,
    most: int = 10,
) -> Splits:
    """Returns the `most` folds of few rows, and of many only as many fifths as choosing needs."""
    count = most if len(strata) <= _FEW_ROWS else 5
    if strata.dtype.kind == "i":
        # A fold that lacks a class leaves it overweight in training, which biases the scores.
        units = np.arange(len(strata)) if groups is None else groups
        scarcest = pd.Series(units).groupby(strata).nunique().min()
        count = min(count, max(scarcest, 5))
    splits = make_splits(
        strata, count, random, groups=groups, copies=copies, time_ordered=time_ordered
    )
    return enough_splits(splits) if groups is None else splits


def enough_splits(splits: Splits, held: int = _ENOUGH_HELD) -> Splits:
    """Returns the first splits, up to those that hold out this many rows."""
    return splits[: math.ceil(held / min(len(rows) for _, rows in splits))] if splits else []


def _folds(strata: NDArray, units: Indices, count: int, random: np.random.Generator) -> Indices:
    """Returns each row's fold."""
    sizes = np.bincount(units)
    means = np.bincount(units, strata) / sizes
    is_mixed = strata.dtype.kind == "i" and np.any(means[units] != strata)
    if is_mixed and count < len(sizes) <= _MANY_GROUPS and np.bincount(strata).max() >= count:
        folds, shuffled = np.empty_like(units), random.permutation(len(sizes))[units]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            for fold, (_, held) in enumerate(
                StratifiedGroupKFold(count).split(units, strata, shuffled)
            ):
                folds[held] = fold
        return folds
    # Units in order of their target go to the folds in turn. That also stratifies quantities,
    # and classes with fewer rows than there are folds, which scikit-learn refuses.
    return (np.argsort(np.lexsort((random.random(len(sizes)), means))) % count)[units]
