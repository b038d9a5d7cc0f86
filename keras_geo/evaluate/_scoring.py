"""Errors on held-out folds, with intervals that allow for the overlap of the training rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.utils.class_weight import compute_sample_weight

from keras_geo._data import Indices, Splits

# From this ratio of the largest class to the smallest, the plain error hides a neglected class.
_UNEVEN = 1.5


class Interval(NamedTuple):
    """An estimate, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def is_uneven(labels: NDArray) -> bool:
    counts = np.bincount(labels)
    return bool(counts.max() >= _UNEVEN * counts[counts > 0].min())


class Scorer:
    """Scores predictions for the held-out rows of all the `splits`, in turn.

    Args:
        y: Classes numbered from 0, or a column of quantities for each target.
        splits: The folds.
        groups: The group of each row, or None where each is its own.
        balanced: Whether every class counts alike.

    Attributes:
        metric: The name of the error.
    """

    def __init__(
        self, y: NDArray, splits: Splits, groups: Indices | None, *, balanced: bool
    ) -> None:
        held = np.concatenate([rows for _, rows in splits])
        self._y, self._is_class = y[held], y.ndim == 1
        self._folds = np.repeat(np.arange(len(splits)), [len(rows) for _, rows in splits])
        self._units = np.unique(held if groups is None else groups[held], return_inverse=True)[1]
        self._overlap = len(held) / sum(len(rows) for rows, _ in splits)
        self._weights: NDArray = np.ones(len(held))
        self._scale = 1.0
        if self._is_class:
            self.metric = "balanced error, %" if balanced else "error, %"
            self._weights = (
                compute_sample_weight("balanced", self._y) if balanced else self._weights
            )
        elif y.shape[1] > 1:
            self.metric, self._scale = "RMSE, in standard deviations", y.std(axis=0) + 1e-300
        else:
            self.metric = "RMSE"

    def error(self, predicted: NDArray) -> Interval:
        value, low, high = self._mean(self._losses(predicted))
        if not self._is_class:
            return Interval(value**0.5, max(low, 0) ** 0.5, high**0.5)
        # No error on a few rows does not show that there never is one.
        count = self._units.max() + 1
        exact = stats.binomtest(round(value / 100 * count), count).proportion_ci()
        return Interval(
            value, max(0, min(low, 100 * exact.low)), min(100, max(high, 100 * exact.high))
        )

    def difference(self, first: NDArray, second: NDArray) -> Interval:
        """Returns how much larger the first's error is, paired row by row."""
        a, b = self._losses(first), self._losses(second)
        # A difference of mean squares is that of their roots, times the sum of the roots.
        unit = 1 if self._is_class else np.sqrt(a.mean()) + np.sqrt(b.mean()) + 1e-300
        value, low, high = self._mean((a - b) / unit)
        most = 100 if self._is_class else math.inf
        return Interval(value, max(low, -most), min(high, most))

    def _losses(self, predicted: NDArray) -> NDArray[np.float64]:
        if self._is_class:
            return 100 * self._weights * (predicted != self._y)
        return np.mean(((predicted - self._y) / self._scale) ** 2, axis=1)

    def _mean(self, losses: NDArray[np.float64]) -> Interval:
        """Takes the wider of two intervals: over folds, and over rows or groups.

        Over folds it is the corrected t interval of Nadeau and Bengio (2003). A few folds can
        agree by chance, and one says nothing, which is what the other guards against.
        """
        mean, widths = float(losses.mean()), [0.0]
        for owners, overlap in ((self._folds, self._overlap), (self._units, 0)):
            count = owners.max() + 1
            if count > 1:
                totals = np.bincount(owners, losses - mean) * count / len(losses)
                variance = totals.var(ddof=1) * (1 / count + overlap)
                widths.append(stats.t.ppf(0.975, count - 1) * float(np.sqrt(variance)))
        return Interval(mean, mean - max(widths), mean + max(widths))
