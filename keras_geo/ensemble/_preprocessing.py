"""Preprocessing steps by name, and which of them are worth trying on a table."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._checks import check_choice
from keras_geo.ensemble._features import Features, Table, as_dense
from keras_geo.ensemble._layout import Layout
from keras_geo.geometry import Line
from keras_geo.models._normalizing import LogCountsPerMillion, SavitzkyGolay, UnitLength
from keras_geo.models._scaling import Clip, Log

Steps = tuple[str, ...]

DERIVATIVES = ("derivative", "second_derivative")

_PROBED_VALUES = 4_000_000
_SKEWED = 8
"""Values are skewed if one in a thousand is this many times their median."""
_OUTLYING = 12
"""An outlier is this many times the width of the middle 90% away from it."""
_WIDE = 32


def _clip(features: Features, layout: Layout) -> Features:
    return features.then(Clip(*np.quantile(_probe(features.values, 200), [0.01, 0.99], axis=0)))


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
    x = keras.layers.Flatten("channels_last")(layout.place(features.tensor))
    return features.reach([layout.restore(SavitzkyGolay(window, order)(x))])[0]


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
    """Returns the steps that an estimator's `preprocessing` names, or None for "auto"."""
    if isinstance(preprocessing, str) and preprocessing == "auto":
        return None
    steps = preprocessing if isinstance(preprocessing, list | tuple) else [preprocessing]
    for step in steps:
        check_choice("preprocessing", step, (*_STEPS, None))
    return tuple(step for step in steps if step)


def preprocess(features: Features, steps: Steps, layout: Layout) -> Features:
    for step in steps:
        features = _STEPS[step](features, layout)
    return features


def plausible_steps(values: Table, layout: Layout) -> list[Steps]:
    """Returns the sequences of steps that suit these values. The first is to do nothing."""
    found: list[Steps] = [()]
    sizes, wide = _sizes(values), values.shape[1] >= _WIDE
    counts = np.all(sizes == sizes.round())
    if suits_log(values):
        found.append(("log",))
        if wide and counts and not layout.geometry.is_lattice:
            found.append(("log_cpm",))
        if wide and _is_mostly_zero(values):
            found.append(("log", "unit_length"))
    elif not sparse.issparse(values) and _has_outliers(_probe(values, 200)):
        found.append(("clip",))
    is_line = layout.is_sequence and isinstance(layout.geometry.factors[0], Line)
    if is_line and layout.geometry.num_nodes >= _WIDE and not sparse.issparse(values):
        found += [("snv",), ("derivative",), ("second_derivative",)]
        found += [("snv", "derivative"), ("derivative", "snv")]
    return found


def suits_log(values: Table) -> bool:
    """Whether the values are never negative, and either skewed or mostly zero."""
    sizes = _sizes(values)
    skewed = sizes.size and np.quantile(sizes, 0.999) >= _SKEWED * np.median(sizes)
    return bool(values.min() >= 0 and (skewed or _is_mostly_zero(values)))


def log_unit(values: Table) -> float:
    """Returns the size below which "log" is nearly linear."""
    sizes = _sizes(values)
    return float(np.median(sizes)) / 4 if sizes.size else 1.0


def _is_mostly_zero(values: Table) -> bool:
    return bool(np.mean(_probe(values) == 0) > 0.9)


def _has_outliers(rows: NDArray) -> bool:
    low, high = np.quantile(rows, [0.05, 0.95], axis=0)
    reach = _OUTLYING * np.where(high > low, high - low, np.inf)
    return bool(np.any((rows > high + reach) | (rows < low - reach)))


def _probe(values: Table, least: int = 4) -> NDArray[np.float32]:
    """Returns evenly spaced rows: all of a small table, and at least `least` of a large one."""
    count = max(least, _PROBED_VALUES // values.shape[1])
    return as_dense(values[:: max(1, values.shape[0] // count)])


def _sizes(values: Table) -> NDArray[np.float32]:
    rows = _probe(values)
    return np.abs(rows[rows != 0])
