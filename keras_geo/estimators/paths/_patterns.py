"""Paths on how often and how strongly random filters answer, at every scale."""

import math
from functools import partial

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
from keras_geo.geometry import Circle, Geometry, patches
from keras_geo.layers import Pooling
from keras_geo.layers.preprocessing import Clip, Standardize
from keras_geo.layers.responses import Compete
from keras_geo.preprocessing import flatten

_FILTERS = 256
_STRETCHES = 4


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
    local: list[Tensor] = []
    counts, strengths, motifs = [], [], []
    for level, x in enumerate(signals.levels):
        for stride in (1, 2) if sequence and not level else (2,):
            responses = convolve(x, lattice, signals.kernel(lattice, count, stride))
            wins, amounts = Compete(GROUP)(responses)
            low, high = _ramp(responses, signals)
            above, as_share = Clip(low, high)(responses), partial(Standardize, low, high - low)
            if sequence and not isinstance(lattice.factors[0], Circle):
                above, wins, amounts = map(_stretches, (above, wins, amounts))
                local += map(flatten, (as_share()(above), rooted(wins), rooted(amounts)))
            counts += [as_share()(_average(above)), rooted(_average(wins))]
            peaks = keras.layers.GlobalMaxPooling1D("channels_last")(responses)
            strengths += [rooted(_average(amounts)), peaks]
        if sequence and lattice.num_nodes >= SHORTEST_SEQUENCE:
            motifs.append(_motifs(x, lattice, signals))
        lattice = lattice.coarsen()[0]
    found = {
        "patterns": counts + strengths + motifs,
        "pattern counts": counts,
        "patterns in place": local,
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
    lattice, pooling = lattice.with_radius(1).coarsen()
    x = rooted(Pooling(patches(lattice))(Pooling(pooling)(x)))
    values = signals.probe(x)
    x = Standardize(values.mean(0), values.std(0) + 1e-3)(x)
    lattice = lattice.coarsen()[0].with_radius(3)
    kernel = signals.random.normal(size=(taps(lattice), x.shape[2], 2 * signals.count(_FILTERS)))
    kernel /= math.sqrt(kernel[..., 0].size)
    bias = -signals.random.random(kernel.shape[2:])
    return rooted(_average(convolve(x, lattice, kernel, "relu", bias)))


def _stretches(x: Tensor) -> Tensor:
    size = math.ceil(x.shape[1] / _STRETCHES)
    return keras.layers.AveragePooling1D(size, padding="same", data_format="channels_last")(x)


def _average(x: Tensor) -> Tensor:
    return keras.layers.GlobalAveragePooling1D("channels_last")(x)
