"""The paths on how the channels of a signal vary, each by itself and together."""

import numpy as np

from keras_geo.estimators._signals import MAX_CHANNELS, Signals
from keras_geo.estimators.paths._family import FilterFamily, Tensor
from keras_geo.geometry import Circle
from keras_geo.layers.bands import BandCovariance, Tangent
from keras_geo.layers.responses import LogCovariance
from keras_geo.preprocessing import COMMON

# The growth from band to band, the least step, and the most channels. Time grows as their cube.
_BANDS = {"wide bands": (0.25, 2, 64), "narrow bands": (0.05, 1, 16)}
_SHORTEST = 32
# Directions with less than this share of a band's mean variance are not amplified further.
_FLOOR = 1e-3


class Covariance(FilterFamily):
    """The logarithm of the channels' covariance along a line or a circle: whole, and by band.

    Of one channel, the bands are its log spectrum.
    """

    scaling = COMMON

    def features(self, signals: Signals) -> dict[str, Tensor]:
        x = signals.tensor
        found: dict[str, Tensor] = {}
        if len(signals.axes) > 1:
            return found
        if 1 < x.shape[2] <= MAX_CHANNELS:
            found["covariance"] = LogCovariance()(x)
        for name, (growth, least, most) in _BANDS.items():
            if x.shape[1] >= _SHORTEST and x.shape[2] <= most:
                bands = BandCovariance(growth, least, isinstance(signals.axes[0], Circle))(x)
                found[name] = _tangent(bands, signals)
        return found


def _tangent(bands: Tensor, signals: Signals) -> Tensor:
    matrices = signals.sample([bands])[0].astype(float)
    # A row with an artefact has a far larger covariance, so each is weighted down by its size.
    weights = (np.trace(matrices, axis1=2, axis2=3) + 1e-12)[..., None, None] ** -0.5
    values, vectors = np.linalg.eigh(np.sum(matrices * weights, 0) / weights.sum(0))
    values = values + _FLOOR * values.mean(1, keepdims=True) + 1e-9 * values.max() + 1e-12
    return Tangent(vectors / np.sqrt(values[:, None]) @ vectors.swapaxes(1, 2))(bands)
