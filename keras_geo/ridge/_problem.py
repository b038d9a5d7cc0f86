"""What a ridge head is fitted to and scored on, and the search for its penalty."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import Indices, Splits

Matrix = NDArray[np.float64]

# Penalties are powers of ten, as a share of the features' total variance.
FIRST_POWER, _HIGHEST_POWER = -3.0, 1.0
_LOWEST_POWER = {np.dtype(np.float32): -6.5, np.dtype(np.float64): -9.0}
"""Below these, the penalty is lost in the rounding of the normal equations."""
_LEAST_GAIN = 1e-3


class Head(NamedTuple):
    """A linear map from features to scores."""

    kernel: Matrix
    bias: Matrix


class TrainingSet(NamedTuple):
    """The rows' scores and weights, and the inner splits."""

    scores: Matrix
    weights: Matrix
    splits: Splits
    zero: float | None = None
    """The score of a target of 0, where heads fit the square root of the height above it."""

    @property
    def has_classes(self) -> bool:
        return self.scores.shape[1] > 1 and bool(np.isin(self.scores, (0, 1)).all())

    @property
    def fitted(self) -> Matrix:
        """What a head is fitted to."""
        return self.scores if self.zero is None else np.sqrt(np.maximum(self.scores - self.zero, 0))

    def restore(self, outputs: Matrix) -> Matrix:
        """Turns a head's outputs into scores."""
        return outputs if self.zero is None else np.maximum(outputs, 0) ** 2 + self.zero

    @property
    def held(self) -> Indices:
        """The held-out rows of all the splits, in turn."""
        return np.concatenate([np.zeros(0, np.intp), *(held for _, held in self.splits)])

    def errors(self, predicted: Matrix) -> Matrix:
        """Returns the errors on the held-out rows, weighted so that their squares sum to a mean."""
        weights = self.weights[self.held]
        return (predicted - self.scores[self.held]) * np.sqrt(weights / weights.sum())[:, None]

    def loss(self, predicted: Matrix) -> float:
        return float(np.sum(self.errors(predicted) ** 2))


class Tuned(NamedTuple):
    """The result of a search for the penalty."""

    penalty: float
    held_out: Matrix
    """The scores of the held-out rows at that penalty."""
    curve: dict[float, float]
    """The held-out loss at each penalty that was tried."""

    @property
    def loss(self) -> float:
        return self.curve.get(self.penalty, 0.0)


def tune(
    predict: Callable[[float], Matrix],
    training: TrainingSet,
    dtype: np.dtype,
    *,
    start: float = FIRST_POWER,
    steps: Sequence[float] = (-1.0, 1.0, -0.5, 0.5),
) -> Tuned:
    """Walks downhill from the penalty `10 ** start`. `predict` gives held-out outputs."""
    scores: dict[float, Matrix] = {}
    losses: dict[float, float] = {}

    def loss(power: float) -> float:
        if power not in losses:
            scores[power] = training.restore(predict(10**power))
            losses[power] = training.loss(scores[power])
        return losses[power]

    best = max(start, _LOWEST_POWER[dtype])
    for step in steps:
        while _LOWEST_POWER[dtype] <= best + step <= _HIGHEST_POWER:
            if not loss(best + step) < (1 - _LEAST_GAIN) * loss(best):
                break
            best += step
    loss(best)
    return Tuned(10**best, scores[best], {10**power: losses[power] for power in sorted(losses)})


def relevance(covariances: NDArray, variances: NDArray, squares: NDArray) -> NDArray:
    """Returns `(..., scores, columns)` squared correlations, as shares of each score's largest."""
    # A variance this far below the mean square is rounding.
    shares = covariances**2 / np.where(variances > 1e-5 * squares, variances, np.inf)[..., None, :]
    return shares / np.maximum(shares.max(-1, keepdims=True), 1e-30)
