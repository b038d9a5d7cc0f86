"""Turns held-out scores into probabilities that are no surer than the evidence allows."""

import math

import numpy as np
from scipy import optimize, special

from keras_geo.ridge import Matrix

_BLIND_GAIN = 4.0
"""Turns scores into logits where no row could be held out."""
# The standard deviations of the priors on a class's bias, and on the power of its share.
_BIAS_DEVIATION, _TILT_DEVIATION = 0.3, 10.0
# Held-out rows train each other's folds, and screening sees chance correlations in all of them.
# On noise that inflates a log-likelihood ratio about this many times.
_INFLATION = 3.5


def calibrate(
    predicted: Matrix, truth: Matrix, weights: Matrix, priors: Matrix, tried: int
) -> tuple[float, Matrix]:
    """Returns the gain and the offsets in the logits `gain * score + offset`.

    An offset is `tilt * log(prior) + bias`, with the biases kept small. The best of many paths
    looks skilful on noise too, so the logits are limited by the evidence against that.

    Args:
        predicted: The held-out scores.
        truth: The one-hot labels of those rows.
        weights: How much each counts.
        priors: Each class's share.
        tried: The number of paths that the scores were chosen among.
    """
    count, classes = truth.shape
    if truth.any(0).sum() < 2:
        return _BLIND_GAIN, np.zeros(classes)
    logs = np.log(np.maximum(priors, 1e-12))
    if (unheld := ~truth.any(0) & (priors > 0)).any():
        # A class too rare to be held out would look impossible. It fares as the least likely other.
        seen = truth.any(0)
        gain, own = calibrate(predicted[:, seen], truth[:, seen], weights, priors[seen], tried)
        as_guess = np.clip(1 - gain / _BLIND_GAIN, 0, 1) * (logs - logs[seen].min())
        offsets = own.min() + np.where(unheld, as_guess, logs)
        offsets[seen] = own
        return gain, offsets
    # As in Platt's method, a few right answers do not justify certainty.
    truth = (count * truth + priors) / (count + 1)
    weights = (weights / weights.mean())[:, None]

    def objective(parameters: Matrix) -> tuple[float, Matrix]:
        gain, tilt, biases = parameters[0], parameters[1], parameters[2:]
        log_probabilities = special.log_softmax(gain * predicted + tilt * logs + biases, axis=1)
        slopes = weights * (np.exp(log_probabilities) - truth)
        pulls = np.append((tilt - 1) / _TILT_DEVIATION**2, biases / _BIAS_DEVIATION**2)
        loss = (
            -np.sum(weights * truth * log_probabilities) + pulls @ np.append(tilt - 1, biases) / 2
        )
        totals = slopes.sum(0)
        return loss, np.append(np.sum(slopes * predicted), np.append(totals @ logs, totals) + pulls)

    start = np.append([_BLIND_GAIN, 0], np.zeros(classes))
    bounds = [(0, 100), *[(None, None)] * (classes + 1)]
    gain, tilt, *biases = optimize.minimize(objective, start, jac=True, bounds=bounds).x
    offsets = (tilt - 1) * logs + np.array(biases)
    largest = np.ptp(gain * predicted + offsets, axis=1).max()
    trust = min(1, _most_log_odds(predicted, truth, weights, tried) / max(largest, 1e-9))
    return trust * gain, logs - logs.mean() + trust * (offsets - offsets.mean())


def _most_log_odds(predicted: Matrix, truth: Matrix, weights: Matrix, tried: int) -> float:
    """How far a row may move the odds, if the scores are either always right or mere noise."""
    count, classes = truth.shape
    a, b = (np.sqrt(weights) * (v - np.average(v, 0, weights[:, 0])) for v in (predicted, truth))
    explained = max(np.sum(a * b), 0) ** 2 / (np.sum(a * a) * np.sum(b * b) + 1e-300)
    ratio = -count * (classes - 1) / 2 * math.log(max(1 - explained, 1e-9))
    return float(np.logaddexp(0, math.log(classes / tried) + ratio / _INFLATION))
