"""Prediction intervals and sets, by cross-conformal prediction (Vovk, 2015)."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

from keras_geo._data import Indices
from keras_geo._formats import Config, array_from_config, array_to_config, check_intact
from keras_geo.linear import Targets, blend
from keras_geo.ridge import Matrix, TrainingSet

Tensor = Any

# A coverage is rounded up to one of these. Stored files rely on them.
_COVERAGES = np.append(np.arange(10, 900, 10), np.arange(900, 1_000)) / 1_000
# A conformal quantile counts the new row as one more. The penalties were chosen on the held-out
# rows, which costs about another.
_UNSEEN_ROWS = 2
# Probabilities that tie with a limit must not fall below it by float32's rounding.
_TIE = 1e-6


class HeldOut(NamedTuple):
    """Rows of the table, and the `(rows, targets)` errors of models that did not see them."""

    rows: Indices
    errors: Matrix


class Conformal(NamedTuple):
    """For each of `_COVERAGES` and each target, the error that so many new rows stay within.

    A quantity's error is its absolute residual, and a class's is 1 less its probability.
    """

    limits: NDArray

    @staticmethod
    def of(held: HeldOut, weights: Matrix, groups: Indices | None) -> Conformal:
        """Takes weighted quantiles. A coverage that the rows are too few for has no limit."""
        count, weights = len(held.rows), weights[held.rows]
        limits = np.full((len(_COVERAGES), held.errors.shape[1]), np.inf)
        reached = np.flatnonzero(_COVERAGES * (count + 1) <= count + 1e-9)
        for target, errors in enumerate(held.errors.T if count else ()):
            size = effective_size(errors, None if groups is None else groups[held.rows])
            size *= weights.mean() ** 2 / np.mean(weights**2)
            order = np.argsort(errors)
            levels = _COVERAGES[reached] * (1 + _UNSEEN_ROWS / size)
            shares = np.cumsum(weights[order]) / weights.sum()
            limits[reached, target] = np.interp(levels, shares, errors[order])
        return Conformal(limits)

    def intervals(self, predictions: Tensor, coverage: float) -> Tensor:
        """Adds a last axis with the lower and the upper bound to an array or a tensor."""
        limits = self.limit(coverage).reshape(*predictions.shape[1:], 1)
        return predictions[..., None] + (limits * [-1, 1]).astype(np.float32)

    def sets(self, probabilities: Tensor, coverage: float) -> Tensor:
        """Marks the plausible classes in `(rows, ..., classes)`, an array or a tensor."""
        limits = self.limit(coverage).reshape(*probabilities.shape[1:-1], 1)
        return probabilities >= (1 - limits - _TIE).astype(np.float32)

    def to_config(self) -> Config:
        return array_to_config(self.limits)

    @staticmethod
    def from_config(config: Config, targets: int) -> Conformal:
        limits = array_from_config(config)
        is_sound = limits.shape == (len(_COVERAGES), targets) and np.all(limits >= 0)
        check_intact(is_sound, "The stored held-out errors do not fit the stored model")
        return Conformal(limits)

    def limit(self, coverage: float) -> NDArray[np.float64]:
        """Returns each target's limit."""
        if not isinstance(coverage, Real) or not 0 < float(coverage) <= _COVERAGES[-1]:
            raise ValueError(
                f"`coverage` is {coverage!r}. Pass a share above 0 and up to {_COVERAGES[-1]}, "
                "such as 0.9 for 90%."
            )
        return self.limits[np.searchsorted(_COVERAGES, coverage - 1e-6)]


def nested_errors(
    held_out: list[Matrix],
    training: TrainingSet,
    targets: Targets,
    tried: int,
    doubts: ArrayLike = 0,
) -> Matrix:
    """Returns the errors of each fold under a blend and a calibration that the other folds chose.

    Those of the final blend are too small, because it was chosen to make them so. A single fold
    has many rows or no alternative, and chooses for itself.

    Args:
        held_out: Each path's scores for `training.held`.
        training: The inner splits.
        targets: What is predicted.
        tried: The number of paths that were tried.
        doubts: As for `blend`.
    """
    if not training.splits:
        return np.zeros((0, targets.values.shape[1]))
    paths, splits, truth = np.array(held_out), training.splits, training.scores[training.held]
    folds = np.repeat(np.arange(len(splits)), [len(held) for _, held in splits])
    outputs = np.empty_like(truth)
    for fold in range(len(splits)):
        others = (folds != fold) | (len(splits) == 1)
        rest = training._replace(splits=splits[:fold] + splits[fold + 1 :] or splits)
        scores = np.tensordot(blend(list(paths[:, others]), rest, doubts), paths, 1)
        gains, offsets = targets.calibrate(scores[others], rest, tried)
        outputs[folds == fold] = scores[folds == fold] * gains + offsets
    if targets.statistics is not None:
        return np.abs(outputs - truth) * targets.statistics.scale
    shape = (len(truth), targets.values.shape[1], targets.classes or 1)
    return np.sum(special.softmax(outputs.reshape(shape), axis=2) * (1 - truth.reshape(shape)), 2)


def related_rows(groups: Indices | None, count: int, *, time_ordered: bool) -> Indices | None:
    """Numbers the rows whose errors may be alike: a group, or else a stretch of time.

    As in the method of batch means, there are as many stretches as each has rows.
    """
    return np.arange(count) // math.isqrt(count) if groups is None and time_ordered else groups


def effective_size(values: NDArray, groups: Indices | None) -> float:
    """Returns how many independent values these are worth, if a group's resemble each other.

    That is their number over Kish's design effect, with the intraclass correlation of the ranks.
    """
    count = len(values)
    if groups is None or len(np.unique(groups)) == count or not np.ptp(values):
        return count
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    ranks = stats.rankdata(values)
    deviations = ranks - (np.bincount(groups, ranks) / sizes)[groups]
    within = deviations @ deviations / (count - len(sizes))
    correlation = max(1 - within / ranks.var(ddof=1), 0)
    return count / (1 + (sizes @ sizes / count - 1) * correlation)
