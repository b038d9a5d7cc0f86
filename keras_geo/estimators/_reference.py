"""Measures how a row differs from ordinary ones: Hotelling's T², the Q residual, and its shape."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import measure
from keras_geo.estimators._search import principal_axes
from keras_geo.layers.kernels import product

Tensor = Any

REVERSAL_MEASURES = 3
"""The last measures of a wide row. They are positive if it looks more ordinary backwards."""
# With fewer columns, a row's shape is a matter of chance, and only T² and Q count.
WIDE = 16
# Distances below this many deviations are float32's rounding.
_TINY = 1e-4
# Rises are compared with falls over this many steps, because noise hides the slope of one.
_LAG = 4


class Reference(NamedTuple):
    """What ordinary rows look like, as `(lines, length, channels)`: along the last line.

    Methods take NumPy or `keras.ops` as `xp`, so a fit and an export share their code.

    Attributes:
        mean: Of each column.
        scale: Of each column.
        axes: `(columns, k)` principal axes of the standardised rows.
        deviations: Of the scores on those.
        step_mean: Of the difference between each column and the next along the line.
        step_scale: Of the same.
        backwards: Fisher's discriminant, which is -1 on the mean row and 1 on that reversed.
        skew: The mean of how much sharper a row's rises are than its falls.
    """

    mean: NDArray
    scale: NDArray
    axes: NDArray
    deviations: NDArray
    step_mean: NDArray
    step_scale: NDArray
    backwards: NDArray
    skew: NDArray

    @staticmethod
    def of(x: NDArray, components: int, rows: Any = slice(None)) -> Reference:
        """Fits to some `rows` of `x`."""
        mean, scale = _standardizer(x, rows)
        steps, x = _standardizer(_steps(x, 1), rows), x[rows]
        sizes, axes = principal_axes(_flat((x - mean) / scale, np), components, 0)
        deviations = (sizes + 1e-3 * sizes[0]) / math.sqrt(len(x)) + _TINY
        backwards = -2 * _discriminant(_flat(x - np.flip(x, 2), np)).reshape(mean.shape)
        parts = (mean, scale, axes.T, deviations, *steps, backwards, _skew(x, np).mean())
        return Reference(*(np.array(part, np.float32, order="C") for part in parts))

    def measures(self, x: Tensor, xp: Any) -> Tensor:
        """Returns `(rows, measures)`, each of which is high for some kind of faulty row."""

        def log_mean(values: Tensor, floor: float = _TINY) -> Tensor:
            return xp.log(_mean(xp.abs(values), xp) + floor)

        def log_rms(values: Tensor, floor: float = _TINY) -> Tensor:
            return xp.log(xp.sqrt(_mean(values * values, xp)) + floor)

        def distances(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            z = _flat((rows - self.mean) / self.scale, xp)
            scores = product(xp.matmul, z, axes, 3)
            residuals = z - product(xp.matmul, scores, xp.transpose(axes), 3)
            return z, log_rms(scores / self.deviations), log_rms(residuals)

        axes = self.axes if xp is np else xp.convert_to_tensor(self.axes)
        z, within, off = distances(x)
        if self.mean.size < WIDE:
            return xp.stack([within, off], 1)
        flat, floor = _flat(x, xp), _TINY * float(self.scale.mean())
        centred = flat - xp.mean(flat, 1, keepdims=True)
        spread, size, level = log_rms(centred, floor), log_rms(z), xp.mean(z, 1)
        found = [
            within,
            off,
            # Other units. Smaller ones, and flat rows, can lie right at the mean.
            spread,
            -spread,
            # Another zero point, and gaps that were written as zeros.
            level,
            -level,
            share(xp.equal(x, 0), xp),
            # Peaks that are squashed, as by a logarithm.
            log_mean(centred, floor) - spread,
            # Noise is rougher than a signal, lies off the axes, and is negative as counts are not.
            log_mean((_steps(x, 1) - self.step_mean) / self.step_scale) - size,
            off - size,
            off - within,
            4 * share(x < 0, xp),
            # The row reversed.
            off - distances(xp.flip(x, 2))[2],
            xp.sum(_flat((x - self.mean) * self.backwards, xp), 1) - 1,
            -np.sign(self.skew) * _skew(x, xp),
        ]
        return xp.stack(found, 1)


def share(marks: Tensor, xp: Any) -> Tensor:
    """Returns the share of each row's values that are marked."""
    return _mean(marks.astype(np.float32) if xp is np else xp.cast(marks, "float32"), xp)


def _flat(x: Tensor, xp: Any) -> Tensor:
    return xp.reshape(x, (-1, math.prod(x.shape[1:])))


def _mean(x: Tensor, xp: Any) -> Tensor:
    return xp.mean(_flat(x, xp), 1)


def _steps(x: Tensor, lag: int) -> Tensor:
    lag = min(lag, x.shape[2] // 2)
    return x[:, :, lag:] - x[:, :, : x.shape[2] - lag]


def _skew(x: Tensor, xp: Any) -> Tensor:
    """From -1, for a row that only falls, to 1."""
    steps = _steps(x, _LAG)
    signed = steps * xp.abs(steps)
    return _mean(signed, xp) / (_mean(xp.abs(signed), xp) + 1e-20)


def _standardizer(x: NDArray, rows: Any) -> tuple[NDArray, NDArray]:
    """Returns each column's mean and scale in `rows`.

    The least scale comes from all of `x`. In sparse data it falls with the number of rows, and a
    column that was never seen must weigh the same in the folds and in the final reference.
    """
    found, least = measure(_flat(x[rows], np)), measure(_flat(x, np)).typical / 10
    parts = np.array([found.mean, found.deviation + least], np.float32)
    return parts[0].reshape(x.shape[1:]), parts[1].reshape(x.shape[1:])


def _discriminant(rows: NDArray) -> NDArray:
    """Returns weights that tell `rows` from `-rows`, and give their mean a score of 1."""
    rows = rows.astype(float)
    mean = rows.mean(0)
    centred = rows - mean
    gram = centred @ centred.T
    gram += (np.trace(gram) / min(rows.shape) + 1e-12) * np.eye(len(rows))
    weights = mean - np.linalg.solve(gram, centred @ mean) @ centred
    return weights / max(weights @ mean, 1e-12)
