"""Tells counts and other skewed values, whose logarithms say more than they do."""

import numpy as np
from numpy.typing import NDArray

from keras_geo._data._sampling import sample_rows
from keras_geo._data._tables import Rows

_PROBED_VALUES = 4_000_000
_SKEWED = 8
"""Values are skewed if one in a thousand is this many times their median."""
_FEWEST_COUNTED = 32


def suits_log(values: Rows) -> bool:
    """Whether the values are never negative, and either skewed or mostly zero."""
    sizes = nonzero_sizes(values)
    skewed = sizes.size and np.quantile(sizes, 0.999) >= _SKEWED * np.median(sizes)
    return bool(values.min() >= 0 and (skewed or is_mostly_zero(values)))


def are_rare_counts(values: Rows) -> bool:
    """Whether many columns are never negative and mostly zero, as in texts and single cells."""
    rows = probe(values)
    return values.shape[1] >= _FEWEST_COUNTED and not np.any(rows < 0) and is_mostly_zero(rows)


def log_unit(values: Rows) -> float:
    """Returns the size below which "log" is nearly linear."""
    sizes = nonzero_sizes(values)
    return float(np.median(sizes)) / 4 if sizes.size else 1.0


def is_mostly_zero(values: Rows) -> bool:
    return bool(np.mean(probe(values) == 0) > 0.9)


def probe(values: Rows, least: int = 4) -> NDArray[np.float32]:
    """Returns a sample of the rows: all of a small table, and at least `least` of a large one."""
    return sample_rows(values, _PROBED_VALUES, fewest=least)


def nonzero_sizes(values: Rows) -> NDArray[np.float32]:
    rows = probe(values)
    return np.abs(rows[rows != 0])
