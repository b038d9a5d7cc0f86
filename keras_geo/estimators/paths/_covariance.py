"""The path on how the channels of a signal vary together."""

from keras_geo.estimators._signals import MAX_CHANNELS, Signals
from keras_geo.estimators.paths._family import FilterFamily, Tensor
from keras_geo.layers.responses import LogCovariance


class Covariance(FilterFamily):
    """The logarithm of the channels' covariance along a line or a circle."""

    def features(self, signals: Signals) -> dict[str, Tensor]:
        suits = len(signals.axes) == 1 and 1 < signals.tensor.shape[2] <= MAX_CHANNELS
        return {"covariance": LogCovariance()(signals.tensor)} if suits else {}
