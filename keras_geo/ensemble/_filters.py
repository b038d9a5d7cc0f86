"""Features of a lattice, from fixed filters whose weights are shared along it."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_geo.ensemble._features import FIXED, Tensor, fixed
from keras_geo.ensemble._signals import GROUP, MAX_CHANNELS, Signals, taps
from keras_geo.geometry import Circle, Geometry, Grid, Line
from keras_geo.geometry._regions import patches
from keras_geo.layers import FixedFilters, GeoConv, Pooling
from keras_geo.models._responses import Compete, LogCovariance, root
from keras_geo.models._scaling import Clip, Standardize

ALL_PATTERNS = "patterns"

_ANGLES = 16
_PATCHES = 64
_STRETCHES = 4


def filter_features(signals: Signals) -> Iterator[dict[str, Tensor]]:
    """Yields `(batch, nodes, channels)` tensors by name, together where they share layers."""
    channels = signals.tensor.shape[2]
    if len(signals.axes) == 2 and channels <= 4:
        yield {"edges": _edges(signals)}
    if len(signals.axes) > 1:
        yield {"textures": _textures(signals)}
    elif 1 < channels <= MAX_CHANNELS:
        yield {"covariance": LogCovariance()(signals.tensor)}
    yield _patterns(signals)


def _edges(signals: Signals) -> Tensor:
    """How much each patch of an image has of an edge at each angle."""
    lattice, channels = signals.lattice(1), signals.tensor.shape[2]
    x = keras.layers.Reshape((*lattice.shape, channels))(signals.tensor)
    x = FixedFilters(Circle(_ANGLES), periodic=_wraps(lattice))(x)
    x = keras.layers.Reshape((lattice.num_nodes, _ANGLES * channels))(x)
    return _in_patches(Compete(_ANGLES)(x)[1], lattice)


def _textures(signals: Signals) -> Tensor:
    """How strongly each patch answers to small random filters, most of which ignore a constant."""
    lattice, count = signals.lattice(1), GROUP * math.ceil(4 * signals.width)
    kernel = signals.random.normal(size=(taps(lattice), signals.tensor.shape[2], count))
    kernel[..., count // 8 :] -= kernel[..., count // 8 :].mean(0)
    kernel /= math.sqrt(kernel[..., 0].size)
    return _in_patches(_filter(signals.tensor, lattice, kernel, "relu"), lattice)


def _patterns(signals: Signals) -> dict[str, Tensor]:
    """How often and how strongly random filters answer, at every scale."""
    x, sequence = signals.tensor, len(signals.axes) == 1
    lattice = signals.lattice(8 if sequence else 1)
    count = signals.count(256 * min(x.shape[2], 4) ** 0.5)
    local: list[Tensor] = []
    counts, strengths, motifs = [], [], []
    for level in range(lattice.num_nodes.bit_length()):
        for stride in (1, 2) if sequence and not level else (2,):
            responses = _filter(x, lattice, signals.kernel(lattice, count, stride))
            wins, amounts = Compete(GROUP)(responses)
            low, high = _ramp(responses, signals)
            above, as_share = Clip(low, high)(responses), partial(Standardize, low, high - low)
            if sequence and isinstance(lattice.factors[0], Line):
                above, wins, amounts = map(_stretches, (above, wins, amounts))
                local += map(_flat, (as_share()(above), _root(wins), _root(amounts)))
            counts += [as_share()(_average(above)), _root(_average(wins))]
            peaks = keras.layers.GlobalMaxPooling1D("channels_last")(responses)
            strengths += [_root(_average(amounts)), peaks]
        if sequence and lattice.num_nodes >= 32:
            motifs.append(_motifs(x, lattice, signals))
        if max(lattice.shape) < (32 if sequence else 8):
            break
        lattice, pooling = lattice.coarsen()
        x = Pooling(pooling)(x)
    found = {
        ALL_PATTERNS: counts + strengths + motifs,
        "pattern counts": counts,
        "patterns in place": local,
        "motifs": motifs,
    }
    return {name: _as_node(parts) for name, parts in found.items() if parts}


def _ramp(responses: Tensor, signals: Signals) -> tuple[NDArray, NDArray]:
    """Returns, for each response, two close values that it takes in the training rows.

    Shares of the responses that pass them are the features of MiniRocket (Dempster, Schmidt
    and Webb, 2021).
    """
    values = np.sort(signals.probe(responses), axis=0)
    places = signals.random.uniform(0.02, 0.92, values.shape[1]) + np.array([[0], [0.06]])
    low, high = np.take_along_axis(values, (len(values) * places).astype(int), 0)
    return low, np.maximum(high, low + 1e-3 + 0.02 * np.abs(low))


def _motifs(x: Tensor, lattice: Geometry, signals: Signals) -> Tensor:
    """A second layer of random filters, which reads the pooled responses of a first."""
    x = _filter(x, lattice, signals.kernel(lattice, 4 * GROUP), "relu")
    lattice, pooling = Grid(*lattice.shape, periodic=_wraps(lattice)).coarsen()
    x = _root(Pooling(patches(lattice))(Pooling(pooling)(x)))
    values = signals.probe(x)
    x = Standardize(values.mean(0), values.std(0) + 1e-3)(x)
    lattice = Grid(x.shape[1], radius=3, periodic=_wraps(lattice))
    kernel = signals.random.normal(size=(taps(lattice), x.shape[2], 2 * signals.count(256)))
    kernel /= math.sqrt(kernel[..., 0].size)
    bias = -signals.random.random(kernel.shape[2:])
    return _root(_average(_filter(x, lattice, kernel, "relu", bias)))


def _filter(
    x: Tensor, lattice: Geometry, kernel: NDArray, activation: str | None = None, *bias: NDArray
) -> Tensor:
    options: dict[str, Any] = {"activation": activation, "use_bias": bool(bias), **FIXED}
    layer = GeoConv(lattice.neighbors(), kernel.shape[2], **options)
    return fixed(layer, x.shape[1:], kernel, *bias)(x)


def _in_patches(x: Tensor, lattice: Geometry) -> Tensor:
    """Averages over overlapping patches, four nodes apart or further, and takes the root."""
    for level in range(lattice.num_nodes.bit_length()):
        coarse, pooling = lattice.coarsen()
        if coarse.num_nodes <= _PATCHES and (level or min(coarse.shape) <= 4):
            break
        lattice, x = coarse, Pooling(pooling)(x)
    return _root(Pooling(patches(lattice))(x))


def _wraps(lattice: Geometry) -> list[bool]:
    return [isinstance(axis, Circle) for axis in lattice.factors]


def _stretches(x: Tensor) -> Tensor:
    size = math.ceil(x.shape[1] / _STRETCHES)
    return keras.layers.AveragePooling1D(size, padding="same", data_format="channels_last")(x)


def _average(x: Tensor) -> Tensor:
    return keras.layers.GlobalAveragePooling1D("channels_last")(x)


def _root(x: Tensor) -> Tensor:
    return keras.layers.Activation(root)(x)


def _flat(x: Tensor) -> Tensor:
    return keras.layers.Flatten("channels_last")(x)


def _as_node(parts: list[Tensor]) -> Tensor:
    x = keras.layers.Concatenate()(parts) if len(parts) > 1 else parts[0]
    return keras.layers.Reshape((1, x.shape[1]))(x)
