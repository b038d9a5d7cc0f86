"""Paths on how often and how strongly random filters answer, at every scale."""

import math

import keras
import numpy as np
from numpy.typing import NDArray

from keras_geo.estimators._signals import (
    GROUP,
    SHORTEST_SEQUENCE,
    Signals,
    as_node,
    convolve,
    rooted,
    taps,
)
from keras_geo.estimators.paths._family import FilterFamily, Tensor
from keras_geo.geometry import Circle, Geometry, Line
from keras_geo.layers.preprocessing import Standardize
from keras_geo.layers.responses import Tally

_FILTERS = 256
_STRETCHES = 4
# Pooled values change slowly, so from these lengths on, filters read every other position.
_LONG_LEVEL, _LONG_RESPONSE = 128, 32


class Patterns(FilterFamily):
    """Random convolutions, as in MiniRocket and Hydra (Dempster, Schmidt and Webb, 2021, 2023)."""

    def features(self, signals: Signals) -> dict[str, Tensor]:
        return _patterns(signals)

    def is_main(self, name: str) -> bool:
        return name == "patterns"


def _patterns(signals: Signals) -> dict[str, Tensor]:
    x, sequence = signals.tensor, len(signals.axes) == 1
    lattice = signals.lattice(8 if sequence else 1)
    count = signals.count(_FILTERS * min(x.shape[2], 4) ** 0.5)
    stretches = _STRETCHES if sequence and not isinstance(lattice.factors[0], Circle) else 1
    tallies, motifs = [], []
    for level, x in enumerate(signals.levels):
        stride = 2 if sequence and level and lattice.num_nodes >= _LONG_LEVEL else 1
        for dilation in (1, 2) if sequence and not level else (2,):
            kernel = signals.kernel(lattice, count, dilation)
            responses = convolve(x, lattice, kernel, stride=stride)
            tally = Tally(*_ramp(responses, signals), size=GROUP, stretches=stretches)
            tallies.append(tally(responses))
        if sequence and lattice.num_nodes >= SHORTEST_SEQUENCE:
            motifs.append(_motifs(x, lattice, signals))
        lattice = lattice.coarsen()[0]
    counts, strengths, local = map(list, zip(*tallies, strict=True))
    found = {
        "patterns": counts + strengths + motifs,
        "pattern counts": counts,
        "patterns in place": local if stretches > 1 else [],
        "motifs": motifs,
    }
    return {name: as_node(parts) for name, parts in found.items() if parts}


def _ramp(responses: Tensor, signals: Signals) -> tuple[NDArray, NDArray]:
    """Returns, for each response, two close values that it takes in the training rows.

    They are six percentiles apart, so the share of responses above them has a gradient.
    """
    values = np.sort(signals.probe(responses), axis=0)
    places = signals.random.uniform(0.02, 0.92, values.shape[1]) + np.array([[0], [0.06]])
    low, high = np.take_along_axis(values, (len(values) * places).astype(int), 0)
    return low, np.maximum(high, low + 1e-3 + 0.02 * np.abs(low))


def _motifs(x: Tensor, lattice: Geometry, signals: Signals) -> Tensor:
    """A second layer of random filters, which reads the pooled responses of a first."""
    x = convolve(x, lattice, signals.kernel(lattice, 4 * GROUP), "relu")
    x = rooted(keras.layers.AveragePooling1D(8, 4, "same", "channels_last")(x))
    values = signals.probe(x)
    x = Standardize(values.mean(0), values.std(0) + 1e-3)(x)
    lattice = (Circle if isinstance(lattice, Circle) else Line)(x.shape[1], radius=3)
    kernel = signals.random.normal(size=(taps(lattice), x.shape[2], 2 * signals.count(_FILTERS)))
    kernel /= math.sqrt(kernel[..., 0].size)
    bias = -signals.random.random(kernel.shape[2:])
    x = convolve(x, lattice, kernel, "relu", bias, stride=2 if x.shape[1] >= _LONG_RESPONSE else 1)
    return rooted(keras.layers.GlobalAveragePooling1D("channels_last")(x))
