"""95% intervals for statistics of rows that may come in groups and in folds."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats


class Interval(NamedTuple):
    """An estimate, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    def clip(self, least: float, most: float) -> "Interval":
        return Interval(self.value, max(self.low, least), min(self.high, most))

    def times(self, factor: float) -> "Interval":
        return Interval(*(factor * number for number in self))


UNDEFINED = Interval(math.nan, math.nan, math.nan)
# Two or three folds would give intervals too wide to use. The one over units is the safeguard.
_FEWEST_FOLD_DEGREES = 4


class Design:
    """How the scored rows depend on each other.

    Args:
        units: A label for each row. Rows with different ones are independent.
        folds: The number of the fold that held out each row, if there are folds.
        overlap: A fold's held-out rows over its training rows.
    """

    def __init__(self, units: NDArray, folds: NDArray | None = None, overlap: float = 0) -> None:
        self._units = np.unique(units, return_inverse=True)[1]
        self._levels = [(self._units, 0.0, 1)]
        if folds is not None:
            self._levels.append((folds, overlap, _FEWEST_FOLD_DEGREES))

    def without_folds(self) -> "Design":
        """For a statistic of one class or one bin, of which a fold may hold a row or none."""
        return Design(self._units)

    def count(self, weights: Any = None) -> float:
        """Returns Kish's effective number of independent units."""
        totals = np.bincount(self._units, weights).astype(float)
        return float(totals.sum() ** 2 / np.sum(totals**2))

    def around(self, value: float, influence: NDArray) -> Interval:
        """Takes the wider of two t intervals, over units and over folds, by the delta method.

        Over folds it is the corrected interval of Nadeau and Bengio (2003). A few folds can
        agree by chance, and one says nothing, which is what the other guards against.

        Args:
            value: The statistic.
            influence: A number for each row, whose mean varies as the statistic does.
        """
        widths = []
        for owners, overlap, fewest in self._levels:
            if (count := owners.max() + 1) > 1:
                totals = np.bincount(owners, influence - influence.mean()) * count / len(owners)
                variance = totals.var(ddof=1) * (1 / count + overlap)
                widths.append(float(stats.t.ppf(0.975, max(count - 1, fewest)) * np.sqrt(variance)))
        width = max(widths, default=math.inf)
        return Interval(float(value), float(value - width), float(value + width))

    def mean(self, values: NDArray) -> Interval:
        return self.around(values.mean(), values)

    def share(self, hits: NDArray, weights: NDArray) -> Interval:
        """Returns the weighted share of the rows that are hits."""
        if not weights.any():
            return UNDEFINED
        value = np.average(hits, weights=weights)
        found = self.around(value, weights * (hits - value) / weights.mean())
        return at_least_binomial(found, self.count(weights))

    def root_mean(self, squares: NDArray) -> Interval:
        """On few rows squares are skewed, so it is no narrower than the chi-squared interval."""
        value, low, high = self.mean(squares)
        least, most = value * self.count() / stats.chi2.ppf([0.975, 0.025], self.count())
        return Interval(*map(math.sqrt, (value, max(min(low, least), 0), max(high, most))))


def at_least_binomial(found: Interval, trials: float) -> Interval:
    """Widens to Clopper and Pearson's: no miss in a few rows does not show that none occurs."""
    hits = trials * min(max(found.value, 0), 1)
    low, high = stats.beta.ppf([0.025, 0.975], [hits, hits + 1], [trials - hits + 1, trials - hits])
    low, high = np.nan_to_num(low, nan=0), np.nan_to_num(high, nan=1)
    return Interval(found.value, min(found.low, low), max(found.high, high)).clip(0, 1)
