"""What is predicted, as the scores that ridge heads fit, and the way back from those scores."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import Indices, RowPlan, Statistics, measure
from keras_geo.linear._calibration import calibrate
from keras_geo.ridge import Matrix, TrainingSet

_ABSENT = -1e4
"""The logit of a class that only pads a target to as many as the others have."""
# Above this skewness, a quantity's square root is tried too.
_SKEWED = 0.5


class Targets(ABC):
    """One or more targets for each row.

    Attributes:
        values: `(rows, targets)`.
        classes: The most classes that a target has, or None for quantities.
        statistics: Those of quantities.
        zero: The score of 0, for one skewed quantity that is never negative. Its square root
            may be easier to fit.
    """

    values: NDArray
    classes: int | None = None
    statistics: Statistics | None = None
    zero: float | None = None

    @abstractmethod
    def scores(self, rows: Indices) -> Matrix:
        """Returns what a head should give for `rows`."""

    def training_set(self, plan: RowPlan) -> TrainingSet:
        """Returns the plan's sample, with only those rows held out that can be learned."""
        splits = [
            (train, rest[self.learnable(plan.sample[train], plan.sample[rest])])
            for train, rest in plan.splits
        ]
        splits = [(train, held) for train, held in splits if held.size]
        return TrainingSet(self.scores(plan.sample), plan.weights[plan.sample], splits)

    def learnable(self, train: Indices, held: Indices) -> NDArray[np.bool_]:
        """Marks those of `held` that the `train` rows can say something about."""
        return np.ones(len(held), bool)

    def typical_error(self, predicted: Matrix, training: TrainingSet) -> float:
        """Returns the held-out RMSE of quantities in their deviations, and 1 for logits."""
        if self.classes or not training.splits:
            return 1.0
        return float(np.clip(np.sqrt(training.loss(predicted) / predicted.shape[1]), 1e-4, 1))

    def calibrate(
        self, predicted: Matrix, training: TrainingSet, tried: int
    ) -> tuple[Matrix, Matrix]:
        """Returns the gain and the offset that turn each score into a logit or a standard score.

        `predicted` are the held-out scores of a blend that was chosen among `tried` paths.
        """
        return np.ones(self.values.shape[1]), np.zeros(self.values.shape[1])


class Quantities(Targets):
    """Numbers, which are scored in the standard deviations of the `rows` that take part."""

    def __init__(self, values: NDArray, rows: Indices) -> None:
        self.values = values
        self.statistics = measure(values[rows])
        self._mean, self._scale = self.statistics.mean, self.statistics.scale
        is_positive = values.shape[1] == 1 and values[rows].min() >= 0
        if is_positive and np.mean(self.scores(rows) ** 3) > _SKEWED:
            self.zero = -(self._mean / self._scale).item()

    def scores(self, rows: Indices) -> Matrix:
        return (self.values[rows] - self._mean) / self._scale


class Labels(Targets):
    """Classes, numbered from 0, which are scored 1 for the right one and 0 for the others."""

    def __init__(self, values: NDArray, classes: int = 0) -> None:
        self.values = values
        self._counts = np.maximum(values.max(0) + 1, classes)
        self.classes = self._width = int(self._counts.max())

    def scores(self, rows: Indices) -> Matrix:
        return (self.values[rows, :, None] == np.arange(self._width)).reshape(len(rows), -1) * 1.0

    def learnable(self, train: Indices, held: Indices) -> NDArray[np.bool_]:
        seen = [np.isin(column[held], column[train]) for column in self.values.T]
        return np.all(seen, axis=0)

    def calibrate(
        self, predicted: Matrix, training: TrainingSet, tried: int
    ) -> tuple[Matrix, Matrix]:
        gains = np.zeros((len(self._counts), self._width))
        offsets = np.full_like(gains, _ABSENT)
        priors = np.average(training.scores, 0, training.weights)
        held = training.held
        for target, count in enumerate(self._counts):
            columns = slice(target * self._width, target * self._width + count)
            gains[target, :count], offsets[target, :count] = calibrate(
                predicted[:, columns],
                training.scores[held, columns],
                training.weights[held],
                priors[columns],
                tried,
            )
        return gains.ravel(), offsets.ravel()
