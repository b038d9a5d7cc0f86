"""A table's columns as channels along a lattice, and the random filters that can read them."""

import math
import operator
from functools import cached_property, reduce
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from keras_geo._data import measure, sample_rows
from keras_geo.geometry import (
    Channels,
    Geometry,
    Layout,
    Line,
    ProductWiring,
    UnevenLine,
    Wiring,
    compose,
    first_region,
    shared_features,
    strided,
)
from keras_geo.layers import GeoConv, Pooling
from keras_geo.layers.preprocessing import Standardize
from keras_geo.layers.responses import root
from keras_geo.preprocessing import FIXED, Evaluator, Features, place, with_weights

Tensor = Any

GROUP = 8
"""The number of filters that compete with each other."""

MAX_CHANNELS = 128
# A level is coarsened while a filter of 17 taps, or of 3 x 3, still has room to move at the next.
SHORTEST_SEQUENCE, _SHORTEST_SIDE = 32, 8
_PROBED_ROWS, _SAMPLED_ROWS, _PROBED_VALUES = 32, 128, 1_000_000
_RESPONSES = 60_000_000
"""The filter responses that one layer may take on the training rows."""


class Signals:
    """The columns as channels along the lines and circles of a geometry.

    The nodes of any other factor become channels, and one filter reads only neighbouring ones.

    Args:
        columns: The flat columns.
        layout: Its geometry has at least one factor that is a line or a circle.
        random: Draws the filters.
        width: Multiplies their number.

    Attributes:
        source: The features that `tensor` is made from.
        tensor: `(batch, nodes, channels)`, with one mean and scale for each channel.
    """

    def __init__(
        self, columns: Features, layout: Layout, random: np.random.Generator, width: float
    ) -> None:
        self.random, self.width = random, width
        self.axes = [_simplest(f) for f in layout.geometry.factors if f.is_ordered]
        x, self._joined = _as_channels(place(columns.tensor, layout), layout.geometry)
        self.source = columns.reach([x])[0]
        statistics = measure(self.source.values).pooled(x.shape[1:], (0,))
        self.tensor = Standardize(statistics.mean[0], statistics.scale[0])(x)

    def lattice(self, radius: int) -> Geometry:
        return reduce(operator.mul, (axis.with_radius(radius) for axis in self.axes))

    @cached_property
    def levels(self) -> list[Tensor]:
        """`tensor`, and its means at each coarser level that leaves a filter room to move."""
        levels, lattice = [self.tensor], self.lattice(1)
        while max(lattice.shape) >= (SHORTEST_SEQUENCE if len(self.axes) == 1 else _SHORTEST_SIDE):
            coarse, pooling = lattice.coarsen()
            if coarse.num_nodes == lattice.num_nodes:
                break
            lattice = coarse
            levels.append(Pooling(pooling)(levels[-1]))
        return levels

    def sample(self, tensors: list[Tensor]) -> list[NDArray[np.float32]]:
        """Returns the values of `tensors`, in their shapes, on up to 128 training rows."""
        size = max(math.prod(x.shape[1:]) for x in tensors)
        count = np.clip(8 * _PROBED_VALUES // size, 8, _SAMPLED_ROWS)
        found = Evaluator(self.source.tensor, tensors)(
            sample_rows(self.source.values, 0, fewest=count)
        )
        return [own.reshape(-1, *x.shape[1:]) for own, x in zip(found, tensors, strict=True)]

    def count(self, most: float) -> int:
        """Returns how many filters to use: `most`, or fewer for large data, times the width."""
        affordable = _RESPONSES / (self.source.values.shape[0] * self.tensor.shape[1])
        return GROUP * math.ceil(self.width * np.clip(affordable, 16, most) / GROUP)

    def probe(self, tensor: Tensor) -> NDArray[np.float32]:
        """Returns values that each channel of `tensor` takes on a few training rows."""
        count = np.clip(_PROBED_VALUES // math.prod(tensor.shape[1:]), 4, _PROBED_ROWS)
        rows = sample_rows(self.source.values, 0, fewest=count)
        return Evaluator(self.source.tensor, [tensor])(rows)[0].reshape(-1, tensor.shape[-1])

    def kernel(self, lattice: Geometry, count: int, dilation: int = 1) -> NDArray:
        """Draws filters that ignore a constant. Those of a group read the same mix of channels.

        Along one axis they have nine taps, `dilation` nodes apart.
        """
        shapes = self.random.normal(size=(taps(lattice), GROUP, count // GROUP))
        if len(self.axes) == 1 and len(shapes) > 9:
            offsets = np.arange(len(shapes)) - len(shapes) // 2
            used = (np.abs(offsets) <= 4 * dilation) & (offsets % dilation == 0)
            shapes = (shapes - shapes[used].mean(0)) * used[:, None, None]
            # Every other group reads the signal's steps, and so finer detail.
            shapes[..., ::2] = ndimage.convolve1d(shapes[..., ::2], [1, -1], 0, mode="constant")
        kernel = np.einsum("tfg,gc->tcfg", shapes - shapes.mean(0), self._mixes(count // GROUP))
        return kernel.reshape(len(shapes), -1, count)

    def _mixes(self, count: int) -> NDArray:
        """Returns `(count, channels)`. Half read one channel, and half its neighbours too."""
        centres = np.resize(self.random.permutation(len(self._joined)), count)
        mixes = self.random.normal(size=(count, len(self._joined))) * self._joined[centres]
        mixes *= self.random.random((count, 1)) < 0.5
        mixes[np.arange(count), centres] = 1
        return mixes


def taps(lattice: Geometry) -> int:
    return math.prod(int(np.asarray(f.edges.taps).max()) + 1 for f in lattice.neighbors().factors)


def convolve(
    x: Tensor,
    lattice: Geometry,
    kernel: NDArray,
    activation: str | None = None,
    *bias: NDArray,
    stride: int = 1,
) -> Tensor:
    options: dict[str, Any] = {"activation": activation, "use_bias": bool(bias), **FIXED}
    layer = GeoConv(strided(lattice.neighbors(), stride), kernel.shape[2], **options)
    return with_weights(layer, x.shape[1:], kernel, *bias)(x)


def as_node(parts: list[Tensor]) -> Tensor:
    """Joins flat features of the whole row into one node."""
    x = keras.layers.Concatenate()(parts) if len(parts) > 1 else parts[0]
    return keras.layers.Reshape((1, x.shape[1]))(x)


def rooted(x: Tensor) -> Tensor:
    return keras.layers.Activation(root)(x)


def _simplest(axis: Geometry) -> Geometry:
    """Filters follow the order of an uneven line, so without gaps it is a plain one."""
    is_whole = isinstance(axis, UnevenLine) and not axis.segments[0].any()
    return Line(axis.num_nodes) if is_whole else axis


def _as_channels(x: Tensor, geometry: Geometry) -> tuple[Tensor, NDArray[np.bool_]]:
    """Moves the factors that have no order into the channels, and says which are neighbours."""
    channels = x.shape[2]
    others = [axis for axis, factor in enumerate(geometry.factors) if not factor.is_ordered]
    if not others:
        return x, np.ones((channels, channels), bool)
    wirings = [Wiring.identity(size) for size in geometry.input_shape]
    joined: NDArray = np.ones((1, 1))
    for axis in others:
        factor = geometry.factors[axis]
        _, wirings[axis] = first_region(factor, MAX_CHANNELS ** (1 / len(others)))
        near = wirings[axis] if factor.membership else compose(factor.neighbors(), wirings[axis])
        links = shared_features(near, wirings[axis]).to_scipy().toarray()
        joined = np.kron(joined, links + isinstance(factor, Channels))
    joined = np.kron(joined, np.ones((channels, channels))) > 0
    sizes = [wiring.shape[1] for wiring in wirings]
    order = [axis for axis in range(len(sizes)) if axis not in others] + others + [len(sizes)]
    x = keras.layers.Reshape((*sizes, channels))(Pooling(ProductWiring(wirings))(x))
    x = keras.layers.Permute([axis + 1 for axis in order])(x)
    shape = (math.prod(sizes) * channels // len(joined), len(joined))
    return keras.layers.Reshape(shape)(x), joined
