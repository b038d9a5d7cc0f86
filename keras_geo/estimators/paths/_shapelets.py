"""The path on how well short stretches of the training rows are found again, at every scale."""

import keras
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from keras_geo._data import as_dense
from keras_geo.estimators._signals import Signals, as_node
from keras_geo.estimators.paths._family import FilterFamily, Tensor
from keras_geo.geometry import Circle, Wiring
from keras_geo.layers import Pooling
from keras_geo.layers.preprocessing import Clip
from keras_geo.layers.shapelets import Shapelets
from keras_geo.preprocessing import Features

_COUNT, _WIDTH = 128, 11
# This share of a training row's windows match a shapelet.
_MATCHING = 0.08
# A window is flat below this share of the usual variance.
_FLAT = 1e-4


class RandomShapelets(FilterFamily):
    """Shapelets drawn at random, as in RDST (Guillaume, Vrain and Elloumi, 2022)."""

    def features(self, signals: Signals) -> dict[str, Tensor]:
        if len(signals.axes) > 1 or signals.axes[0].num_nodes < 2 * _WIDTH:
            return {}
        levels = [_wrapped(x) if isinstance(signals.axes[0], Circle) else x for x in signals.levels]
        rows = signals.sample(levels)
        pairs = zip(levels, rows, strict=True)
        return {"shapelets": as_node([_shapelets(x, own, signals) for x, own in pairs])}

    def finish(self, features: Features) -> Features:
        """A shapelet's own row is at distance 0, as no new row will be: it gets the next least."""
        values = as_dense(features.values)
        low = np.sort(values, axis=0)[min(1, len(values) - 1)]
        return Features(Clip(low, np.inf)(features.tensor), np.maximum(values, low))


def _shapelets(x: Tensor, rows: NDArray, signals: Signals) -> Tensor:
    count, random, channels = signals.count(_COUNT), signals.random, x.shape[2]
    windows = sliding_window_view(rows, _WIDTH, axis=1)
    donors = np.resize(random.permutation(len(rows)), count)
    shapes = windows[donors, random.integers(windows.shape[1], size=count)].T
    reads = random.random((channels, count)) < min(0.5, 2 / channels)
    reads[random.integers(channels, size=count), np.arange(count)] = True
    layer = Shapelets(shapes, reads * 1.0, np.zeros(count), _FLAT * windows[:8].var(-1).mean())
    correlations = np.asarray(layer.compare(keras.ops.convert_to_tensor(rows[:8]))[0])
    # A sort of every window of a long series would take longer than the path.
    correlations = correlations.reshape(-1, count)[:: max(correlations.size // count // 500, 1)]
    layer.weights[2].assign(np.quantile(correlations, 1 - _MATCHING, axis=0))
    return layer(x)


def _wrapped(x: Tensor) -> Tensor:
    """Repeats the start of a circle, so that a window can begin at every node."""
    nodes = np.arange(x.shape[1] + _WIDTH - 1)
    return Pooling(Wiring(nodes % x.shape[1], nodes, shape=(x.shape[1], len(nodes))))(x)
