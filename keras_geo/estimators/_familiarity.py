"""Turns the measures of a row into one number, with limits that held-out rows set."""

from __future__ import annotations

import inspect
import math
import warnings
from typing import Any, NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray
from scipy import stats

from keras_geo._data import Indices, RowPlan, Splits, as_dense, log_unit, sample_indices, suits_log
from keras_geo._formats import Config, array_from_config, array_to_config, check_intact
from keras_geo.estimators._conformal import effective_size
from keras_geo.estimators._reference import REVERSAL_MEASURES, WIDE, Reference, share
from keras_geo.geometry import Layout
from keras_geo.networks import TrainingData

Tensor = Any

# The reference is fitted to a sample, once for each fold, so that it costs little beside a fit.
_SAMPLED_VALUES, _FEWEST_ROWS, _MOST_ROWS, _FOLDS = 1_000_000, 24, 500, 5
_COMPONENTS, _COMPONENT_WEIGHTS = 32, 250_000
# Each measure is meant to flag this share of ordinary rows, so that all flag about 1%.
_FALSE_ALARMS = 0.0005
# No limit is nearer than this to the median. Most measures are logarithms, so that is a tenth.
_LEAST_MARGIN = 0.1
_LARGEST = 1e6
"""The result where float32 overflows."""


class UnfamiliarRowsWarning(UserWarning):
    """Some rows are unlike those that an estimator was fitted to."""


class Familiarity(NamedTuple):
    """Compares a row's measures with those of held-out rows.

    Attributes:
        reference: Fitted to values in `unit`s.
        medians: Of each measure.
        margins: From each median to its limit.
        unit: A typical size, which keeps squares within float32's range.
        is_skewed: Whether values are compressed by `arcsinh`, as counts need.
        holds_counts: Whether a row whose nonzero values are mostly fractions is unfamiliar.
        most_missing: The share of a row's values from which it is mostly empty.
    """

    reference: Reference
    medians: NDArray
    margins: NDArray
    unit: float
    is_skewed: bool
    holds_counts: bool
    most_missing: float

    @staticmethod
    def of(model: keras.Model, data: TrainingData, groups: Indices | None) -> Familiarity:
        """Fits the reference, and takes the limits from the plan's held-out rows."""
        assert data.plan is not None
        size = data.table.rows.shape[1]
        rows, splits = _sample(data.plan, size)
        raw = as_dense(data.table.rows[rows])
        known = np.nan_to_num(raw)
        unit, is_skewed = 2 * log_unit(known), suits_log(known)
        filled = keras.ops.convert_to_numpy(model.get_layer("impute")(raw))
        fewest = min(len(train) for train, _ in splits)
        count = max(1, min(_COMPONENTS, max(2, _COMPONENT_WEIGHTS // size), fewest // 3, size // 2))
        with np.errstate(all="ignore"):
            x = _scaled(filled, unit, is_skewed, np).reshape(-1, *_lines(data.layout))
            parts = [Reference.of(x, count, train).measures(x[held], np) for train, held in splits]
            reference = Reference.of(x, count)
        measures = np.nan_to_num(np.vstack(parts), nan=_LARGEST, posinf=_LARGEST, neginf=-_LARGEST)
        held_rows = rows[np.concatenate([held for _, held in splits])]
        own_groups = None if groups is None else groups[held_rows]
        medians = np.median(measures, 0)
        limits = np.array([_upper_limit(column, own_groups) for column in measures.T])
        if size >= WIDE:
            limits[-REVERSAL_MEASURES:] = np.maximum(limits[-REVERSAL_MEASURES:], 0)
        margins = np.maximum(limits - medians, _LEAST_MARGIN).astype(np.float32)
        holds_counts = bool(is_skewed and size >= WIDE and np.all(known == known.round()))
        # A row is mostly empty if it has under half the values of the emptiest training rows.
        most_missing = (1 + min(float(np.quantile(np.isnan(raw).mean(1), 0.99)), 0.98)) / 2
        return Familiarity(reference, medians, margins, unit, is_skewed, holds_counts, most_missing)

    def score(self, filled: Tensor, raw: Tensor, xp: Any = np) -> Tensor:
        """Returns each row's unfamiliarity, from its flat values without and with their gaps."""
        with np.errstate(all="ignore"):
            x = _scaled(filled, self.unit, self.is_skewed, xp)
            measures = self.reference.measures(xp.reshape(x, (-1, *self.reference.mean.shape)), xp)
            others = [share(xp.isnan(raw), xp) / self.most_missing]
            if self.holds_counts:
                fractions, present = share(raw > xp.floor(raw), xp), share(xp.abs(raw) > 0, xp)
                others.append(2 * fractions / (present + 1e-20))
            ratios = [(measures - self.medians) / self.margins, xp.stack(others, 1)]
            both = xp.concatenate(ratios, 1)
            return xp.max(xp.where(both < _LARGEST, both, np.float32(_LARGEST)), 1)

    def to_config(self) -> Config:
        arrays = (*self.reference, self.medians, self.margins)
        names = (*Reference._fields, *self._fields[1:])
        return dict(zip(names, (*map(array_to_config, arrays), *self[3:]), strict=True))

    @staticmethod
    def from_config(config: Config, size: int) -> Familiarity:
        """Reverses `to_config`, for rows of `size` values."""
        reference = Reference(*(array_from_config(config[name]) for name in Reference._fields))
        medians, margins = (array_from_config(config[name]) for name in ("medians", "margins"))
        numbers = (config[name] for name in Familiarity._fields[3:])
        found = Familiarity(reference, medians, margins, *numbers)
        try:
            is_sound = found.score(*np.zeros((2, 1, size), np.float32)).shape == (1,)
        except ValueError:
            is_sound = False
        check_intact(is_sound, "What is stored of the training rows does not fit the stored model")
        return found


def warn_of(unfamiliarity: NDArray) -> None:
    """Warns of any unfamiliar rows, at the line that called the estimator."""
    if (rows := np.flatnonzero(unfamiliarity > 1)).size:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        listed = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
        message = (
            f"Rows unlike the training rows: {len(rows):,} of {len(unfamiliarity):,}, at positions "
            f"{listed}. Their predictions may be far off, so check their units, order and missing "
            "values. About 1% of ordinary rows are flagged too; `unfamiliarity` scores each."
        )
        warnings.warn(message, UnfamiliarRowsWarning, stacklevel=level)


def _scaled(x: Tensor, unit: float, is_skewed: bool, xp: Any) -> Tensor:
    x = x / np.float32(unit)
    return xp.arcsinh(x) if is_skewed else x


def _lines(layout: Layout) -> tuple[int, int, int]:
    """Returns a row's shape as `(lines, length, channels)`. With no line, the row is one."""
    geometry, size = layout.geometry, math.prod(layout.shape)
    ordered = [axis for axis, factor in enumerate(geometry.factors) if factor.is_ordered]
    sizes = [math.prod(factor.input_shape) for factor in geometry.factors]
    if not ordered or layout.placement is not None or sizes[ordered[-1]] < 2:
        return 1, size, 1
    lines, length = math.prod(sizes[: ordered[-1]]), sizes[ordered[-1]]
    return lines, length, size // lines // length


def _sample(plan: RowPlan, columns: int) -> tuple[Indices, Splits]:
    """Returns some rows, and up to `_FOLDS` splits of them that each merge some of the plan's."""
    count = int(np.clip(_SAMPLED_VALUES // columns, _FEWEST_ROWS, _MOST_ROWS))
    kept = sample_indices(len(plan.sample), count)
    if plan.splits:
        held = np.concatenate([held for _, held in plan.splits])
        kept = np.union1d(kept, held[sample_indices(len(held), count // 2)])
    splits, step = [], max(1, math.ceil(len(plan.splits) / _FOLDS))
    for start in range(0, len(plan.splits), step):
        trains, helds = zip(*plan.splits[start : start + step], strict=True)
        train = np.flatnonzero(np.all([np.isin(kept, rows) for rows in trains], axis=0))
        held = np.flatnonzero(np.isin(kept, np.concatenate(helds)))
        splits += [(train, held)] * bool(train.size and held.size)
    return plan.sample[kept], splits or [(np.arange(len(kept)),) * 2]


def _upper_limit(values: NDArray, groups: Indices | None) -> float:
    """Returns what a new value rarely exceeds, which few values can tell only by extrapolation.

    The top quarter is taken for the tail of a t distribution, whose degrees of freedom allow for
    the error of that fit. The rest is ignored, because classes often give it several modes.
    """
    quartile, normal = np.quantile(values, 0.75, method="lower"), stats.norm.isf(0.25)
    top = np.sort(values)[-math.ceil(len(values) / 4) :]
    deviation = np.mean(top - quartile) / (4 * stats.norm.pdf(normal) - normal)
    freedom = max(effective_size(values, groups) / 2, 4)
    tail = quartile + deviation * (stats.t.isf(_FALSE_ALARMS, freedom) - normal)
    return max(tail, np.quantile(values, 1 - _FALSE_ALARMS, method="lower"))
