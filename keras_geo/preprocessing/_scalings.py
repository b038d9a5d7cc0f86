"""The ways to standardise features before a ridge head."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_geo._data import Rows, Statistics
from keras_geo.layers.preprocessing import Clip, Standardize
from keras_geo.preprocessing._features import Tensor, flatten
from keras_geo.ridge import Head

UNIT, SHRUNK, FLOORED, COMMON = (
    "unit variance",
    "shrunk variance",
    "floored variance",
    "common scale",
)

# A column is bounded if its deviation is under this share of the largest.
_NEARLY_CONSTANT = 0.1
# Its margin is this many times variance / peak: eight deviations if it is normal, and next to
# nothing if it varied in one row only.
_MARGIN = 20


@dataclass(frozen=True)
class Scaling:
    """Standardises the tensor `source`, into the flat `tensor`."""

    source: Tensor
    statistics: Statistics
    scale: NDArray[np.float64]
    kind: str
    bounded: bool

    @staticmethod
    def of(source: Tensor, statistics: Statistics, kind: str, *, bounded: bool = True) -> Scaling:
        """Measures the scales. A constant column is ignored.

        Args:
            source: The features.
            statistics: Theirs, on the training rows.
            kind: `UNIT` divides a column by its deviation, and `COMMON` all by the same number.
                So that nearly constant columns count for less, `SHRUNK` averages the deviation
                with the typical one, and `FLOORED` adds a tenth of that.
            bounded: Whether to apply `bound_nearly_constant`.
        """
        deviation, typical = statistics.deviation, statistics.typical
        varied = deviation[deviation > 0] if deviation.any() else np.ones(1)
        scale = {
            UNIT: deviation + typical * 1e-9,
            FLOORED: deviation + typical / 10,
            SHRUNK: (deviation + typical) / 2,
            COMMON: np.full_like(deviation, np.sqrt(np.mean(varied**2))),
        }[kind]
        return Scaling(source, statistics, np.where(deviation > 0, scale, np.inf), kind, bounded)

    @property
    def mean(self) -> NDArray[np.float64]:
        return self.statistics.mean

    @cached_property
    def tensor(self) -> Tensor:
        """Layers are slow to make, and most candidates never need theirs."""
        x = flatten(self.source)
        x = bound_nearly_constant(x, self.statistics) if self.bounded else x
        return Standardize(self.mean, self.scale)(x)

    def table(self, values: Rows, *, centre: bool = True) -> Rows:
        """Standardises training values of `source`. Sparse ones stay sparse, and uncentred."""
        if sparse.issparse(values):
            return sparse.csr_array(values * (1 / self.scale).astype(np.float32))
        table = values - self.mean.astype(np.float32) * centre
        table /= self.scale.astype(np.float32)
        return table

    def head(self, fitted: Head, centred: bool) -> Head:
        """Turns a head that was fitted to a `table` into one that reads `tensor`."""
        offset = 0 if centred else (self.mean / self.scale) @ fitted.kernel
        return Head(fitted.kernel.astype(np.float32), fitted.bias + offset)


def bound_nearly_constant(x: Tensor, statistics: Statistics, **options: Any) -> Tensor:
    """Holds the columns that vary far less than others near their training range.

    Scaling amplifies them, so an ordinary value in one would otherwise swamp all the others.
    """
    (_, mean, variance, low, high), deviation = statistics, statistics.deviation
    amplified = (deviation > 0) & (deviation < _NEARLY_CONSTANT * deviation.max())
    if not amplified.any():
        return x
    margin = _MARGIN * variance / np.where(amplified, np.maximum(high - mean, mean - low), 1)
    low, high = (
        np.where(amplified, low - margin, -np.inf),
        np.where(amplified, high + margin, np.inf),
    )
    return Clip(low, high, **options)(x)


def plausible_scalings(statistics: Statistics, *, with_unit: bool) -> Iterator[str]:
    """Yields the kinds that differ enough on these columns to be worth a try."""
    deviation = statistics.deviation
    varied = deviation[deviation > 0] if deviation.any() else np.ones(1)
    low, high = np.quantile(varied, [0.05, 0.95])
    yield SHRUNK
    if high > 2 * low:
        yield COMMON
    if with_unit and varied.max() > 10 * varied.min():
        yield UNIT
