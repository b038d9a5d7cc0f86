"""The stretches of layers that a model is assembled from. Tensors are (batch, nodes, channels)."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_geo._backend import full_precision
from keras_geo._checks import check_choice, check_count
from keras_geo.geometry import Circle, Geometry, Layout, ProductWiring, Wiring
from keras_geo.layers import GeoConv, MaskedDense, Pooling, Unpooling
from keras_geo.layers.lattice import Jitter
from keras_geo.layers.preprocessing import Deviations, RunningStandardize
from keras_geo.layers.responses import Sharpen
from keras_geo.networks._edges import edge_responses
from keras_geo.networks._plan import Level
from keras_geo.preprocessing import node_means

Tensor = Any

# In a deeper network each layer adds less, so that their sum stays in proportion.
_FULL_DEPTH = 4
_OWN_CHANNELS = 8


class Blocks:
    """Makes layers with one model's sharing, activation, pooling, regularisation and seed.

    Attributes:
        shared: Whether weights are shared along each factor.
        plain: Whether the network is a bare stack of layers.
        filtered: Whether its last factor is one of fixed filters.
    """

    def __init__(
        self,
        shared: Sequence[bool],
        *,
        plain: bool,
        filtered: bool,
        activation: Any,
        pooling: str | None,
        batch_norm: bool,
        dropout: Any,
        seed: int | None,
    ) -> None:
        check_choice("pooling", pooling, ("average", "max", None))
        if not isinstance(dropout, int | float | np.floating) or not 0 <= float(dropout) < 1:
            raise ValueError(f"`dropout` is {dropout!r}. Pass a share from 0 to below 1, like 0.2.")
        self.shared, self._activation = tuple(shared), activation
        self._pooling, self._batch_norm, self._dropout = pooling, batch_norm, dropout
        self.plain, self.filtered, self._seeds = plain, filtered, None
        if seed is not None:
            self._seeds = np.random.default_rng(check_count("seed", seed, minimum=0))

    def membership(self, x: Tensor, geometry: Geometry, mode: str, channels: int) -> Tensor:
        """Goes from features to nodes."""
        assert geometry.membership is not None
        if mode == "mean":
            return node_means(x, geometry.membership, geometry, name="membership")
        return self._hidden(x, geometry.membership, channels, "membership")

    def views(self, x: Tensor, geometry: Geometry, *, centred: bool) -> Tensor:
        """Adds channels along the one line or circle: the steps, and the row less the mean row.

        Filters would take long to find either, where rows are smooth or nearly alike.
        """
        before = Layout(geometry, geometry.input_shape).predecessors(nearest=True)
        if geometry.membership is not None or before.shape[1] != 1:
            return x
        nodes = np.arange(geometry.num_nodes)
        back = Wiring(
            np.where(before[:, 0] < 0, nodes, before[:, 0]), nodes, shape=(len(nodes),) * 2
        )
        dtype = full_precision()
        previous = Pooling(back, name="previous", dtype=dtype)(x)
        steps = keras.layers.Subtract(name="steps", dtype=dtype)([x, previous])
        views = [x, RunningStandardize([0], name="steps_scaling")(steps)]
        if centred:
            views.append(Deviations(floor=1.0, gain=1.5, name="deviations")(x))
        return keras.layers.Concatenate(name="views")(views)

    def own_channels(self, x: Tensor, geometry: Geometry) -> Tensor:
        """Adds channels that each node computes with weights of its own, beside shared layers."""
        wiring = ProductWiring([Wiring.identity(size) for size in geometry.shape])
        own = MaskedDense(
            wiring, _OWN_CHANNELS, kernel_initializer=self._initializer(0.01), name="own_channels"
        )(x)
        return keras.layers.Concatenate(name="with_own_channels")([x, own])

    def jitter(self, x: Tensor, geometry: Geometry, axes: Sequence[int]) -> Tensor:
        """Moves the training rows a little along those `axes` that have no gap."""
        factors = geometry.factors
        axes = [k for k in axes if factors[k].is_lattice or not factors[k].segments[0].any()]  # type: ignore[attr-defined]
        if not axes:
            return x
        periodic = [isinstance(factors[axis], Circle) for axis in axes]
        return Jitter(geometry.shape, axes, periodic, self.seed(), name="jitter")(x)

    def filters(self, x: Tensor, image: Geometry, filters: Geometry) -> Tensor:
        """Goes from the nodes of `image` to those of `image * filters`."""
        responses = Sharpen(name="sharpen")(edge_responses(x, image, filters))
        shape = (image.num_nodes * filters.num_nodes, x.shape[2])
        return keras.layers.Reshape(shape, name="responses")(responses)

    def encode(self, x: Tensor, levels: Sequence[Level]) -> list[Tensor]:
        """Returns `x`, then the output of each local layer."""
        stages, variance = [x], min(_FULL_DEPTH / len(levels), 1)
        for number, level in enumerate(levels, start=1):
            for name, wiring in _numbered(f"pool_{number}", level.poolings):
                x = Pooling(wiring, self._pooling or "average", name=name)(x)
            x = self._hidden(x, level.neighbors, level.channels, f"local_{number}", variance)
            stages.append(x)
        return stages

    def decode(self, stages: Sequence[Tensor], levels: Sequence[Level]) -> Tensor:
        """Unpools to the nodes of `stages[0]`, joining in each earlier stage on the way."""
        x = stages[-1]
        for number, level in reversed(list(enumerate(levels, start=1))):
            if not level.poolings:
                continue
            for name, wiring in reversed(_numbered(f"unpool_{number}", level.poolings)):
                x = Unpooling(wiring, name=name)(x)
            x = keras.layers.Concatenate(name=f"skip_{number - 1}")([x, stages[number - 1]])
            if number > 1:
                finer = levels[number - 2]
                x = self._hidden(x, finer.neighbors, finer.channels, f"merge_{number - 1}")
        return x

    def per_feature_head(
        self, x: Tensor, features: Tensor, geometry: Geometry, units: int, *, quiet: bool
    ) -> Tensor:
        """Goes from the finest nodes, and any filters at them, to `units` values per feature."""
        if x.shape[1] != geometry.num_nodes:
            channels = math.prod(x.shape[1:]) // geometry.num_nodes
            x = keras.layers.Reshape((geometry.num_nodes, channels), name="pixels")(x)
        if geometry.membership is not None:
            x = Unpooling(geometry.membership, name="members")(x)
            x = keras.layers.Concatenate(name="skip_features")([x, features])
        return self._local(_pointwise(geometry), units, **self.head_options(quiet))(x)

    def linear(self, geometry: Geometry, units: int, **options: Any) -> keras.Layer:
        """Returns the layer in which each feature reads its neighbours, or else only itself."""
        wiring = geometry.neighbors() if geometry.membership is None else _pointwise(geometry)
        if self.plain or geometry.is_ordered:
            return self._local(wiring, units, name="linear_path", **options)
        # Each place of an irregular geometry has linear relations of its own.
        shared = [on and f.is_ordered for on, f in zip(self.shared, geometry.factors, strict=False)]
        return self._local(wiring, units, shared, name="linear_path", **options)

    def head_options(self, quiet: bool) -> dict[str, Any]:
        """A `quiet` head starts small, so that a linear path beside it leads."""
        initializer = self._initializer(0.01 if quiet else 1)
        return {"name": "head", "kernel_initializer": initializer, "dtype": full_precision()}

    def seed(self) -> int | None:
        return None if self._seeds is None else int(self._seeds.integers(2**31 - 1))

    def _hidden(
        self, x: Tensor, wiring: Wiring, channels: int, name: str, variance: float = 1.0
    ) -> Tensor:
        initializer = self._initializer(2 if self.plain else variance)
        activation = None if self._batch_norm else self._activation
        layer = self._local(
            wiring, channels, name=name, activation=activation, kernel_initializer=initializer
        )
        x = layer(x)
        if not self.plain and name != "membership":
            layer.kernel.assign(self._start(layer, is_first=name == "local_1"))
        if self._batch_norm:
            # Keras's momentum of 0.99 would lag for hundreds of steps, a whole fit on few rows.
            x = keras.layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(x)
            x = keras.layers.Activation(self._activation, name=f"{name}_activation")(x)
        if self._dropout:
            x = keras.layers.Dropout(self._dropout, seed=self.seed(), name=f"{name}_dropout")(x)
        return x

    def _start(self, layer: Any, *, is_first: bool) -> NDArray:
        """Returns a layer's starting kernel.

        A later layer passes its input on, plus what it computes: a residual block, folded into one
        product. Of a first layer's shared filters, three in four ignore a constant.
        """
        kernel = np.array(layer.kernel)
        shares = getattr(layer, "share_weights", [False] * len(layer.wiring.factors))
        if is_first:
            if all(shares) and len(kernel) > 1:
                kernel -= kernel.mean(0) * (np.arange(kernel.shape[2]) % 4 > 0)
            return kernel
        is_loop = np.ones(1, bool)
        factors = layer.wiring.factors if any(shares) else [layer.wiring]
        for factor, shared in zip(factors, shares, strict=False):
            inputs, outputs, _, taps = factor.edges
            own = inputs == outputs
            own = np.isin(np.arange(taps.max() + 1), taps[own]) if shared else own
            is_loop = np.kron(is_loop, own)
        kernel[is_loop] += np.eye(*kernel.shape[1:])
        return kernel

    def _local(
        self, wiring: Wiring, channels: int, shared: Sequence[bool] = (), **options: Any
    ) -> keras.Layer:
        # A membership has no taps, and the wirings before the filters lack their factor.
        pairs = zip(wiring.factors, shared or self.shared, strict=False)
        shared = [share and factor.edges.taps is not None for factor, share in pairs]
        if any(shared):
            return GeoConv(wiring, channels, share_weights=shared, **options)
        return MaskedDense(wiring, channels, **options)

    def _initializer(self, scale: float) -> keras.Initializer:
        return keras.initializers.VarianceScaling(scale, "fan_in", "uniform", seed=self.seed())


def _pointwise(geometry: Geometry) -> Wiring:
    return ProductWiring([Wiring.identity(size) for size in geometry.input_shape])


def to_columns(x: Tensor, placement: Wiring | None) -> Tensor:
    """Puts values at the geometry's features back in the order of the columns."""
    if placement is None:
        return x
    return Unpooling(_with_every_feature(placement), dtype=full_precision())(x)


def _with_every_feature(membership: Wiring) -> Wiring:
    """Ties to the first node any feature in none, which is a constant left out of a lattice."""
    left = np.flatnonzero(membership.transpose().degrees == 0)
    if not left.size:
        return membership
    inputs, outputs = membership.edges[:2]
    return Wiring(np.append(inputs, left), np.append(outputs, 0 * left), shape=membership.shape)


def _numbered(name: str, wirings: Sequence[Wiring]) -> list[tuple[str, Wiring]]:
    if len(wirings) == 1:
        return [(name, wirings[0])]
    return [(f"{name}_{step}", wiring) for step, wiring in enumerate(wirings, start=1)]
