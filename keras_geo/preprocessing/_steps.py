"""Preprocessing steps by name, and which of them are worth trying on a table."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._checks import check_choice
from keras_geo._data import Rows, is_mostly_zero, log_unit, nonzero_sizes, probe, suits_log
from keras_geo.geometry import Channels, Circle, Layout, UnevenLine, blocks_of
from keras_geo.layers.preprocessing import (
    Clip,
    Log,
    LogCountsPerMillion,
    SavitzkyGolay,
    UnitLength,
    WindowedSum,
)
from keras_geo.preprocessing._features import Features, flatten
from keras_geo.preprocessing._placing import place, unplace

Steps = tuple[str, ...]

DERIVATIVES = ("derivative", "second_derivative")

_OUTLYING = 12
"""An outlier is this many times the width of the middle 90% away from it."""
_WIDE = 32
"""From this many columns on, a row's own mean, sum or slope says more than it loses."""
_MAX_UNEVEN_WINDOW = 101


def _clip(features: Features, layout: Layout) -> Features:
    return features.then(Clip(*np.quantile(probe(features.values, 200), [0.01, 0.99], axis=0)))


def _log(features: Features, layout: Layout) -> Features:
    return features.by_value(Log(log_unit(features.values)))


def _log_cpm(features: Features, layout: Layout) -> Features:
    if (lowest := features.values.min()) < 0:
        raise ValueError(
            f'"log_cpm" takes counts, but X holds {lowest:g}. '
            "If the values are logarithms already, leave this step out."
        )
    return features.then(LogCountsPerMillion())


def _derivative(features: Features, layout: Layout, order: int) -> Features:
    length = layout.geometry.num_nodes
    if not layout.is_sequence or length < 3:
        raise ValueError(
            f"A derivative needs one line or circle of 3 features or more, but the geometry is "
            f'{layout.geometry!r}. Pass one such as "line({length})", or leave this step out.'
        )
    window = min(max(7 + 4 * order, length // 64), max(length // 3, 3)) | 1
    line = layout.geometry.factors[0]
    if isinstance(line, UnevenLine):
        layer: keras.Layer = _uneven_derivative(line, min(window, _MAX_UNEVEN_WINDOW), order)
    else:
        layer = SavitzkyGolay(window, order)
    x = layer(flatten(place(features.tensor, layout)))
    return features.reach([unplace(x, layout)])[0]


def _uneven_derivative(line: UnevenLine, window: int, order: int) -> WindowedSum:
    """Fits each parabola at the true positions, to points on one side of any gap."""
    places, (first, last) = np.arange(line.num_nodes), line.segments
    positions = places * 1.0 if line.coords is None else line.coords[:, 0].astype(float)
    starts = np.maximum(np.minimum(places - window // 2, last + 1 - window), first)
    table = starts[:, None] + np.arange(window)
    inside = (table <= last[:, None])[..., None]
    # Distances are in usual steps, as on an even line.
    offsets = positions[np.minimum(table, last[:, None])] - positions[:, None]
    offsets /= np.median(np.diff(positions)) or 1
    terms = np.stack([offsets, offsets**2 / 2 * (last - first > 1)[:, None]], -1) * inside
    # Centred terms leave out the constant, so an offset never shows.
    terms = (terms - terms.sum(1, keepdims=True) / inside.sum(1, keepdims=True)) * inside
    return WindowedSum(starts, np.linalg.pinv(terms)[:, order - 1])


_STEPS: dict[str, Callable[[Features, Layout], Features]] = {
    "clip": _clip,
    "log": _log,
    "log_cpm": _log_cpm,
    "unit_length": lambda features, layout: features.then(UnitLength()),
    "snv": lambda features, layout: features.then(UnitLength(center=True)),
    "derivative": lambda features, layout: _derivative(features, layout, 1),
    "second_derivative": lambda features, layout: _derivative(features, layout, 2),
}


def read_steps(preprocessing: Any) -> Steps | None:
    """Returns the steps that `preprocessing` names, or None for "auto"."""
    if isinstance(preprocessing, str) and preprocessing == "auto":
        return None
    steps = preprocessing if isinstance(preprocessing, list | tuple) else [preprocessing]
    for step in steps:
        check_choice("preprocessing", step, (*_STEPS, None))
    return tuple(step for step in steps if step)


def steps_of_blocks(steps: Steps | None, layout: Layout) -> list[Steps | None]:
    """Returns each block's steps. Named ones skip plain `Channels` beside other geometries."""
    skips = [isinstance(block.layout.geometry, Channels) for block in blocks_of(layout)]
    return [() if steps and skip and not all(skips) else steps for skip in skips]


def preprocess(features: Features, steps: Steps, layout: Layout) -> Features:
    for step in steps:
        features = _STEPS[step](features, layout)
    return features


def plausible_steps(values: Rows, layout: Layout) -> list[Steps]:
    """Returns the sequences of steps that suit these values. The first is to do nothing."""
    found: list[Steps] = [()]
    sizes, wide = nonzero_sizes(values), values.shape[1] >= _WIDE
    counts = np.all(sizes == sizes.round())
    if suits_log(values):
        found.append(("log",))
        if wide and counts and not layout.geometry.is_ordered:
            found.append(("log_cpm",))
        if wide and is_mostly_zero(values):
            found.append(("log", "unit_length"))
    elif not sparse.issparse(values) and _has_outliers(probe(values, 200)):
        found.append(("clip",))
    is_line = layout.is_sequence and not isinstance(layout.geometry.factors[0], Circle)
    if is_line and layout.geometry.num_nodes >= _WIDE and not sparse.issparse(values):
        found += [("snv",), ("derivative",), ("second_derivative",)]
        found += [("snv", "derivative"), ("derivative", "snv")]
    return found


def _has_outliers(rows: NDArray) -> bool:
    low, high = np.quantile(rows, [0.05, 0.95], axis=0)
    reach = _OUTLYING * np.where(high > low, high - low, np.inf)
    return bool(np.any((rows > high + reach) | (rows < low - reach)))
