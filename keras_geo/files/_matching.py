"""Finds a model's features among the columns of a new file."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._data import locate, preview
from keras_geo.files._names import GAP_RATIO, axis_of, counts_up, numbered
from keras_geo.files._sheets import Sheet, Source

MOST_ABSENT = 0.05
"""The share of a model's features that may be absent, and so be filled in."""
# An axis with steps this many times the model's has lost detail that the model may rely on.
_COARSEST = 4
_STENCIL = 4


class Match(NamedTuple):
    """How a file's columns give a model's features.

    Attributes:
        places: The columns to read.
        weights: `(places, features)`, or None where the columns are the features.
        absent: Marks the features that the file does not give.
        notes: What the user should know about the match.
    """

    places: NDArray[np.intp]
    weights: sparse.csc_array | None
    absent: NDArray[np.bool_]
    notes: list[str]

    def features(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.weights is None:
            return values
        return np.where(self.absent, np.nan, values @ self.weights)


def check_shape(source: Source, shape: tuple[int, ...] | None, path: object) -> None:
    if source.shape and shape and source.shape != tuple(shape):
        raise ValueError(
            f"{path} has samples of shape {source.shape}, and the model takes {shape}. "
            "Save them with the axes in that order."
        )


def match_features(wanted: list[str], sheet: Sheet, source: Source, path: object) -> Match:
    start = source.described
    notes: list[str] = []
    given = sheet.names[start:]
    # The model's names say whether "1,100" is 1100.
    ungrouped = [re.sub(r"^(\d)[.,](\d{3})$", r"\1\2", name) for name in given]
    if len(set(ungrouped) & set(wanted)) > len(set(given) & set(wanted)):
        given = ungrouped
    if source.numbered and all(re.fullmatch(r"x\d+", name) for name in wanted):
        places = _by_order(wanted, len(given), source, path)
    else:
        places = locate(wanted, numbered(given), rounding=True)
        _check_repeats(wanted, given, places, path)
    if (places >= 0).all():
        return Match(places + start, None, places < 0, notes)
    found = np.flatnonzero(places >= 0)
    weights = sparse.csc_array(
        (np.ones(len(found)), (places[found], found)), (len(given), len(wanted))
    )
    if not source.numbered:
        weights += _interpolation(wanted, given, places < 0, path, notes)
    absent = np.diff(weights.indptr) == 0
    missing = [name for name, is_absent in zip(wanted, absent, strict=True) if is_absent]
    lack = f"{path} lacks {len(missing):,} of the model's {len(wanted):,} features"
    # Among columns that are only counted, an absent one may have shifted all the others.
    counted = [float(name.lstrip("xXV")) for name in wanted if re.fullmatch(r"[xXV]?[0-9]+", name)]
    is_counted = len(counted) == len(wanted) and counts_up(np.array(counted))
    if len(missing) > MOST_ABSENT * len(wanted) * (not is_counted):
        advice = (
            f"It has {preview(given, 3)}. Pass a file with the model's features, or fit a model to "
            "those that both files have."
        )
        if (locate(wanted[:20], sheet.text(0)) >= 0).any():
            advice = "Switch the `transpose` option."
        raise ValueError(f"{lack}: {preview(missing)}. {advice}")
    if missing:
        notes.append(f"{lack}, which count as missing values: {preview(missing, 50)}.")
    used = np.unique(weights.indices)
    return Match(used + start, weights[used], absent, notes)


def _by_order(wanted: list[str], count: int, source: Source, path: object) -> NDArray[np.intp]:
    """Columns without names are the features alone, or laid out as in the training file."""
    places = np.array([int(name[1:]) for name in wanted])
    if count == len(wanted):
        return np.argsort(np.argsort(places))
    # A last column may be the target, unless the format keeps that apart from the features.
    if count - places.max() not in ((1,) if source.coords is not None or source.shape else (1, 2)):
        raise ValueError(
            f"{path} has {count:,} numbered columns, and the model {len(wanted):,} features. "
            "Pass the columns that the model was fitted to."
        )
    return places


def _check_repeats(wanted: list[str], given: list[str], places: NDArray, path: object) -> None:
    """Only their order tells "a" from "a#2", so both files must have the same run of them."""
    repeats = [own for own, name in zip(given, numbered(given), strict=True) if own != name]
    known = locate(repeats, wanted) >= 0
    repeats = [name for name, is_known in zip(repeats, known, strict=True) if is_known]
    extra = set(range(len(given))) - set(places.tolist())
    wrong = [given[place] for place in extra if given[place] in repeats] if repeats else []
    wrong += repeats if np.any(np.diff(places[places >= 0]) < 0) else []
    lost = [re.fullmatch(r"(.+)#\d+", wanted[number]) for number in np.flatnonzero(places < 0)]
    wrong += [match[1] for match in lost if match and match[1] in given]
    if wrong:
        raise ValueError(
            f"{path} or the model has several features called {wrong[0]!r}, which only their order "
            "can tell apart. Keep the features exactly as they were in the training file."
        )


def _interpolation(
    wanted: Sequence[str], given: Sequence[str], needed: NDArray, path: object, notes: list[str]
) -> sparse.csc_array:
    """Returns the weights of local cubics through the file's positions, at the `needed` ones.

    They cross no gap, and reach at most half a step past the end of the axis.
    """
    weights = sparse.lil_array((len(given), len(wanted)))
    (targets, units), (positions, own_units) = axis_of(wanted), axis_of(given)
    axis, columns = np.unique(positions, return_index=True)
    axis, columns = axis[~np.isnan(axis)], columns[~np.isnan(axis)]
    if np.isnan(targets).any() or not axis.size or len(units | own_units) > 1:
        return weights.tocsc()
    step, own_step = np.median(np.diff(np.sort(targets))), np.median(np.diff(axis))
    if own_step > _COARSEST * step:
        raise ValueError(
            f"{path} has a position every {own_step:g}, and the model every {step:g}. That is too "
            "coarse to interpolate: fit a model to data on this axis."
        )
    count, breaks = 0, np.flatnonzero(np.diff(axis) > GAP_RATIO * own_step) + 1
    for part, places in zip(np.split(axis, breaks), np.split(columns, breaks), strict=True):
        reach, size = min(step, own_step) / 2 * (1 + 1e-6), min(_STENCIL, len(part))
        inside = np.flatnonzero(
            needed & (targets >= part[0] - reach) & (targets <= part[-1] + reach)
        )
        x = targets[inside, None]
        first = np.clip(np.searchsorted(part, x) - size // 2, 0, len(part) - size)
        nodes = part[first + np.arange(size)]
        for k in range(size):
            others = np.delete(nodes, k, axis=1)
            lagrange = np.prod((x - others) / (nodes[:, [k]] - others), axis=1)
            weights[places[first[:, 0] + k], inside] = lagrange
        count += np.sum(~np.any(nodes == x, axis=1))
    if count:
        notes.append(
            f"{count:,} of the model's {len(wanted):,} positions are interpolated from those in "
            f"{path}, which run from {axis[0]:g} to {axis[-1]:g} in steps of {own_step:g}."
        )
    return weights.tocsc()
