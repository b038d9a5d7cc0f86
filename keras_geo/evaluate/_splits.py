"""Divides rows into folds that respect classes, groups and time."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Splits = list[tuple[Rows, Rows]]

_ENOUGH_HELD = 1_000


def read_groups(groups: Any, count: int) -> Rows | None:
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
    groups: Rows | None,
    count: int,
    random: np.random.Generator,
    *,
    time_ordered: bool = False,
) -> Splits:
    """Returns up to `count` pairs of training and held-out rows. No group is on both sides.

    Args:
        strata: A class or a quantity for each row, which each fold gets its share of.
        groups: The group of each row, or None where each is its own.
        count: The number of folds.
        random: Orders the groups of a stratum.
        time_ordered: Whether to hold out stretches of the later half, and to train on what
            comes before each. The latest comes first.
    """
    units = np.arange(len(strata)) if groups is None else pd.factorize(groups)[0]
    sizes = np.bincount(units)
    if time_ordered:
        stretches = np.array_split(np.arange(len(strata) // 2, len(strata)), count)[::-1]
        pairs = [(np.arange(held[0]), held) for held in stretches if held.size]
        pairs = [(train[~np.isin(units[train], units[held])], held) for train, held in pairs]
        if len(sizes) > 1 and not any(train.size for train, _ in pairs):
            raise ValueError(
                "Every group goes on into the later rows, so no split can keep both groups apart "
                "and time in order. Choose the one that new rows will differ in."
            )
    else:
        order = np.lexsort((random.random(len(sizes)), np.bincount(units, strata) / sizes))
        folds = (np.argsort(order) % count)[units]
        pairs = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count)]
    return [(train, held) for train, held in pairs if train.size and held.size]


def inner_splits(
    strata: NDArray,
    groups: Rows | None,
    random: np.random.Generator,
    *,
    time_ordered: bool,
    most: int = 10,
) -> Splits:
    """Returns the `most` folds of few rows, and of many only as many fifths as choosing needs."""
    count = most if len(strata) <= 200 else 5
    if strata.dtype.kind == "i":
        # A fold that lacks a class leaves it overweight in training, which biases the scores.
        units = np.arange(len(strata)) if groups is None else groups
        scarcest = pd.Series(units).groupby(strata).nunique().min()
        count = min(count, max(scarcest, 5))
    splits = make_splits(strata, groups, count, random, time_ordered=time_ordered)
    return enough_splits(splits) if groups is None else splits


def enough_splits(splits: Splits, held: int = _ENOUGH_HELD) -> Splits:
    """Returns the first splits, up to those that hold out this many rows."""
    return splits[: math.ceil(held / len(splits[0][1]))] if splits else []
