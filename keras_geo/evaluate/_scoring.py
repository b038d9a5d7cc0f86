"""The one error by which `compare` ranks models."""

import math

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.class_weight import compute_sample_weight

from keras_geo._data import Indices, Splits
from keras_geo.evaluate._intervals import Design, Interval

# From this ratio of the largest class to the smallest, the plain error hides a neglected class.
_UNEVEN = 1.5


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
        rows: The held-out rows.
        folds: The fold of each, from 0.
        design: Gives intervals for statistics of them.
    """

    def __init__(
        self, y: NDArray, splits: Splits, groups: Indices | None, *, balanced: bool
    ) -> None:
        self.rows = held = np.concatenate([rows for _, rows in splits])
        self._y, self._is_class = y[held], y.ndim == 1
        self.folds = np.repeat(np.arange(len(splits)), [len(rows) for _, rows in splits])
        overlap = len(held) / sum(len(rows) for rows, _ in splits)
        self.design = Design(held if groups is None else groups[held], self.folds, overlap)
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
        if self._is_class:
            return self.design.share(predicted != self._y, self._weights).times(100)
        return self.design.root_mean(self._losses(predicted))

    def difference(self, first: NDArray, second: NDArray) -> Interval:
        """Returns how much larger the first's error is, paired row by row."""
        a, b = self._losses(first), self._losses(second)
        # A difference of mean squares is that of their roots, times the sum of the roots.
        unit = 1 if self._is_class else np.sqrt(a.mean()) + np.sqrt(b.mean()) + 1e-300
        most = 100 if self._is_class else math.inf
        return self.design.mean((a - b) / unit).clip(-most, most)

    def _losses(self, predicted: NDArray) -> NDArray[np.float64]:
        if self._is_class:
            return 100 * self._weights * (predicted != self._y)
        return np.mean(((predicted - self._y) / self._scale) ** 2, axis=1)
