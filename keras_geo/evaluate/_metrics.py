"""The standard measures of a calibration and of a classifier, each with its interval."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from keras_geo.evaluate._intervals import UNDEFINED, Design, Interval, at_least_binomial

# A bin of fewer rows says little about how often its predictions come true.
_ROWS_PER_BIN, _MOST_BINS = 20, 10


def quantity_metrics(y: NDArray, predicted: NDArray, design: Design) -> dict[str, Interval]:
    errors, spread = predicted - y, y - y.mean()
    found = {"RMSE": design.root_mean(errors**2), "bias": design.mean(errors)}
    if len(y) < 3 or not np.ptp(y):
        return {**found, **dict.fromkeys(("slope", "R2", "RPD"), UNDEFINED)}
    variance, square = np.mean(spread**2), max(np.mean(errors**2), np.finfo(float).tiny)
    slope = np.mean(spread * predicted) / variance
    # Dividing by what leverage leaves gives the HC3 standard error, which holds on few rows.
    free = np.maximum(1 - (1 + spread**2 / variance) / len(y), 1e-9)
    residuals = (predicted - predicted.mean() - slope * spread) / free
    # R2 and RPD are functions of the share of the variance that is left, whose log is near normal.
    logs = design.around(np.log(square / variance), errors**2 / square - spread**2 / variance)
    with np.errstate(over="ignore"):
        left = np.array(logs)[[0, 2, 1]]
        return {
            **found,
            "slope": design.around(slope, spread * residuals / variance),
            "R2": Interval(*(1 - np.exp(left))),
            "RPD": Interval(*(np.exp(-left / 2) * np.sqrt(len(y) / (len(y) - 1)))),
        }


def class_metrics(
    y: NDArray, predicted: NDArray, probabilities: NDArray, design: Design
) -> tuple[dict[str, Interval], pd.DataFrame]:
    """Returns the overall measures, and a row of measures for each class. Labels count from 0."""
    hits, counts = predicted == y, np.bincount(y, minlength=probabilities.shape[1])
    rows, areas, influences, trials = [], [], np.zeros(len(y)), []
    units = design.without_folds()
    for label, column in enumerate(probabilities.T):
        area = UNDEFINED
        if 0 < counts[label] < len(y):
            value, influence, count = _auc(y == label, column)
            area = at_least_binomial(design.around(value, influence), count)
            areas.append(value)
            trials.append(count)
            influences += influence
        recall, precision = (units.share(hits, own == label) for own in (y, predicted))
        rows.append((counts[label], *recall, *precision, *area))
    area = UNDEFINED
    if areas:
        # Two classes have one AUC between them, and more have about one each.
        count = stats.hmean(trials) * (len(areas) - 1)
        area = at_least_binomial(
            design.around(float(np.mean(areas)), influences / len(areas)), count
        )
    squares = np.sum(probabilities**2, axis=1) - 2 * probabilities[np.arange(len(y)), y] + 1
    most = 1 if probabilities.shape[1] == 2 else 2
    overall = {
        "accuracy": design.share(hits, np.ones(len(y))),
        "balanced accuracy": design.share(hits, 1 / counts[y]),
        "AUC": area,
        "Brier score": design.mean(squares * most / 2).clip(0, most),
        "overconfidence": _overconfidence(y, probabilities, design),
    }
    names = [name + end for name in ("recall", "precision", "AUC") for end in ("", "_low", "_high")]
    return overall, pd.DataFrame(rows, columns=["rows", *names])


def reliability(y: NDArray, probabilities: NDArray, design: Design) -> pd.DataFrame:
    """Bins the probability of the second of two classes, or else of each row's likeliest."""
    labels = np.ones_like(y) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    stated = probabilities[np.arange(len(y)), labels]
    count = int(np.clip(len(y) // _ROWS_PER_BIN, 2, _MOST_BINS))
    bins = np.searchsorted(np.quantile(stated, np.arange(1, count) / count), stated)
    units = design.without_folds()
    rows = [
        (own.sum(), stated[own].mean(), *units.share(labels == y, own))
        for own in (bins == number for number in np.unique(bins))
    ]
    return pd.DataFrame(rows, columns=["rows", "probability", "observed", "low", "high"])


def _overconfidence(y: NDArray, probabilities: NDArray, design: Design) -> Interval:
    """The mean of the highest probability, less the share of rows in which that class is right."""
    stated, hits = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    value, low, high = design.mean(stated - hits)
    right = at_least_binomial(Interval(*[hits.mean()] * 3), design.count())
    low, high = min(low, stated.mean() - right.high), max(high, stated.mean() - right.low)
    return Interval(value, low, high).clip(-1, 1)


def _auc(is_own: NDArray, scores: NDArray) -> tuple[float, NDArray, float]:
    """Returns the AUC, each row's influence by DeLong, and the binomial trials that it is worth.

    The trials follow from Hanley and McNeil's variance, in Newcombe's (2006) symmetric form.
    """
    own, other = int(is_own.sum()), int(np.sum(~is_own))
    ranks, influence = stats.rankdata(scores), np.empty(len(scores))
    beaten = (ranks[is_own] - stats.rankdata(scores[is_own])) / other
    beating = 1 - (ranks[~is_own] - stats.rankdata(scores[~is_own])) / own
    value = float(beaten.mean())
    influence[is_own], influence[~is_own] = (beaten - value) / own, (beating - value) / other
    shared = (1 - value) / (2 - value) + value / (1 + value)
    return value, influence * len(scores), own * other / (1 + (len(scores) / 2 - 1) * shared)
