"""What is predicted, as the scores that ridge heads fit, and the way back from those scores."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from keras_geo.models._statistics import target_statistics
from keras_geo.models._task import Task

Rows = NDArray[np.intp]
Matrix = NDArray[np.float64]

_ABSENT = -1e4
"""The logit of a class that only pads a target to as many as the others have."""
_BLIND_GAIN = 4.0
"""Turns scores into logits where no row could be held out."""
_BIAS_DEVIATION = 0.3


class Sample(NamedTuple):
    """The rows that a head is fitted to."""

    scores: Matrix
    weights: Matrix
    splits: list[tuple[Rows, Rows]]
    """Pairs of training rows and held-out rows."""
    zero: float | None = None
    """The score of a target of 0, where heads fit the square root of the height above it."""

    @property
    def fitted(self) -> Matrix:
        """What a head is fitted to."""
        return self.scores if self.zero is None else np.sqrt(np.maximum(self.scores - self.zero, 0))

    def restore(self, outputs: Matrix) -> Matrix:
        """Turns a head's outputs into scores."""
        return outputs if self.zero is None else np.maximum(outputs, 0) ** 2 + self.zero

    @property
    def held(self) -> Rows:
        """The held-out rows of all the splits, in turn."""
        return np.concatenate([np.zeros(0, np.intp), *(held for _, held in self.splits)])

    def errors(self, predicted: Matrix) -> Matrix:
        """Returns the errors on the held-out rows, weighted so that their squares sum to a mean."""
        weights = self.weights[self.held]
        return (predicted - self.scores[self.held]) * np.sqrt(weights / weights.sum())[:, None]

    def loss(self, predicted: Matrix) -> float:
        return float(np.sum(self.errors(predicted) ** 2))


class Targets(ABC):
    """One or more targets for each row.

    Attributes:
        values: `(rows, targets)`.
        task: The last layers and the loss of a model that predicts them.
        zero: The score of 0, for one skewed quantity that is never negative. Its square root
            may be easier to fit.
    """

    values: NDArray
    task: Task
    zero: float | None = None

    @abstractmethod
    def scores(self, rows: Rows) -> Matrix:
        """Returns what a head should give for `rows`."""

    def learnable(self, train: Rows, held: Rows) -> Rows:
        """Returns those of `held` that the `train` rows can say something about."""
        return held

    def calibrate(self, predicted: Matrix, sample: Sample) -> tuple[Matrix, Matrix]:
        """Returns the gain and the offset that turn each score into an input of `task.finish`."""
        return np.ones(self.task.units), np.zeros(self.task.units)


class Quantities(Targets):
    """Numbers, which are scored in the standard deviations of the `rows` that take part."""

    def __init__(self, values: NDArray, rows: Rows) -> None:
        self.values = values
        self.task = Task(None, values.shape[1], ())
        self.task.adapt(values[rows], ())
        self._mean, self._scale = target_statistics(values[rows], values.shape[1:], ())
        if (
            values.shape[1] == 1
            and values[rows].min() >= 0
            and np.mean(self.scores(rows) ** 3) > 0.5
        ):
            self.zero = -(self._mean / self._scale).item()

    def scores(self, rows: Rows) -> Matrix:
        return (self.values[rows] - self._mean) / self._scale


class Labels(Targets):
    """Classes, numbered from 0, which are scored 1 for the right one and 0 for the others."""

    def __init__(self, values: NDArray) -> None:
        self.values = values
        self._counts = values.max(0) + 1
        self._width = int(self._counts.max())
        self.task = Task(self._width, values.shape[1], ())

    def scores(self, rows: Rows) -> Matrix:
        return (self.values[rows, :, None] == np.arange(self._width)).reshape(len(rows), -1) * 1.0

    def learnable(self, train: Rows, held: Rows) -> Rows:
        seen = [np.isin(column[held], column[train]) for column in self.values.T]
        return held[np.all(seen, axis=0)]

    def calibrate(self, predicted: Matrix, sample: Sample) -> tuple[Matrix, Matrix]:
        gains = np.zeros((len(self._counts), self._width))
        offsets = np.full_like(gains, _ABSENT)
        priors = np.average(sample.scores, 0, sample.weights)
        held = sample.held
        for target, count in enumerate(self._counts):
            own = slice(target * self._width, target * self._width + count)
            gains[target, :count], offsets[target, :count] = _calibration(
                predicted[:, own], sample.scores[held, own], sample.weights[held], priors[own]
            )
        return gains.ravel(), offsets.ravel()


def _calibration(
    predicted: Matrix, truth: Matrix, weights: Matrix, priors: Matrix
) -> tuple[float, Matrix]:
    """Fits the logits `gain * score + tilt * log(prior) + bias`, with the biases kept small."""
    count, classes = truth.shape
    if truth.any(0).sum() < 2:
        return _BLIND_GAIN, np.zeros(classes)
    logs = np.log(np.maximum(priors, 1e-12))
    # As in Platt's method, a few right answers do not justify certainty.
    truth = (count * truth + priors) / (count + 1)
    weights = (weights / weights.mean())[:, None]

    def objective(parameters: Matrix) -> tuple[float, Matrix]:
        gain, tilt, biases = parameters[0], parameters[1], parameters[2:]
        chances = special.log_softmax(gain * predicted + tilt * logs + biases, axis=1)
        slopes = weights * (np.exp(chances) - truth)
        pulls = np.append((tilt - 1) / 10**2, biases / _BIAS_DEVIATION**2)
        loss = -np.sum(weights * truth * chances) + pulls @ np.append(tilt - 1, biases) / 2
        totals = slopes.sum(0)
        return loss, np.append(np.sum(slopes * predicted), np.append(totals @ logs, totals) + pulls)

    start = np.append([_BLIND_GAIN, 0], np.zeros(classes))
    bounds = [(0, 100), *[(None, None)] * (classes + 1)]
    gain, tilt, *biases = optimize.minimize(objective, start, jac=True, bounds=bounds).x
    return gain, tilt * (logs - logs.mean()) + np.array(biases)
