"""The stretches of layers that a model is assembled from. Tensors are (batch, nodes, channels)."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_geo._backend import full_precision
from keras_geo._checks import check_choice, check_count
from keras_geo.geometry import Geometry, ProductWiring, Wiring
from keras_geo.layers import GeoConv, MaskedDense, Pooling, Unpooling
from keras_geo.layers.responses import Sharpen
from keras_geo.networks._edges import edge_responses
from keras_geo.networks._plan import Level

Tensor = Any

_LINEAR_L2 = 1e-3


class Blocks:
    """Makes layers with one model's sharing, activation, pooling, regularisation and seed."""

    def __init__(
        self,
        shared: Sequence[bool],
        *,
        activation: Any,
        pooling: str | None,
        batch_norm: bool,
        dropout: float,
        seed: int | None,
    ) -> None:
        check_choice("pooling", pooling, ("average", "max", None))
        if not isinstance(dropout, int | float | np.floating) or not 0 <= float(dropout) < 1:
            raise ValueError(f"`dropout` is {dropout!r}. Pass a share from 0 to below 1, like 0.2.")
        self._shared, self._activation = tuple(shared), activation
        self._pooling, self._batch_norm, self._dropout = pooling, batch_norm, dropout
        self._seeds = None
        if seed is not None:
            self._seeds = np.random.default_rng(check_count("seed", seed, minimum=0))

    def membership(self, x: Tensor, wiring: Wiring, mode: str, channels: int) -> Tensor:
        """Goes from features to nodes."""
        if mode == "mean":
            return Pooling(wiring, name="membership")(x)
        return self._hidden(x, wiring, channels, "membership")

    def filters(self, x: Tensor, image: Geometry, filters: Geometry) -> Tensor:
        """Goes from the nodes of `image` to those of `image * filters`."""
        responses = Sharpen(name="sharpen")(edge_responses(x, image, filters))
        shape = (image.num_nodes * filters.num_nodes, x.shape[2])
        return keras.layers.Reshape(shape, name="responses")(responses)

    def encode(self, x: Tensor, levels: Sequence[Level]) -> list[Tensor]:
        """Returns `x`, then the output of each local layer."""
        stages = [x]
        for number, level in enumerate(levels, start=1):
            for name, wiring in _numbered(f"pool_{number}", level.poolings):
                x = Pooling(wiring, self._pooling or "average", name=name)(x)
            x = self._hidden(x, level.neighbors, level.channels, f"local_{number}")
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
            x = Unpooling(_with_every_feature(geometry.membership), name="members")(x)
            x = keras.layers.Concatenate(name="skip_features")([x, features])
        return self._local(_pointwise(geometry), units, **self._head_options(quiet))(x)

    def dense_head(self, x: Tensor, head: str, units: int, *, quiet: bool) -> Tensor:
        if head == "average":
            options = {"data_format": "channels_last", "dtype": full_precision()}
            x = keras.layers.GlobalAveragePooling1D(name="average", **options)(x)
        else:
            x = keras.layers.Flatten("channels_last", name="flatten")(x)
        return keras.layers.Dense(units, **self._head_options(quiet))(x)

    def linear_path(self, features: Tensor, units: int, *, around: Geometry | None) -> Tensor:
        """Maps the features straight to the output: all of them, or those `around` each one."""
        options: dict[str, Any] = {
            "name": "linear_path",
            "use_bias": False,
            "kernel_initializer": "zeros",
            "kernel_regularizer": keras.regularizers.L2(_LINEAR_L2),
            "dtype": full_precision(),
        }
        if around is None:
            flat = keras.layers.Flatten("channels_last", name="flat_features")(features)
            return keras.layers.Dense(units, **options)(flat)
        wiring = around.neighbors() if around.membership is None else _pointwise(around)
        return self._local(wiring, units, **options)(features)

    def _hidden(self, x: Tensor, wiring: Wiring, channels: int, name: str) -> Tensor:
        options = {"name": name, "kernel_initializer": self._initializer(2)}
        if self._batch_norm:
            x = self._local(wiring, channels, **options)(x)
            # Keras's momentum of 0.99 would lag for hundreds of steps, a whole fit on few rows.
            x = keras.layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(x)
            x = keras.layers.Activation(self._activation, name=f"{name}_activation")(x)
        else:
            x = self._local(wiring, channels, activation=self._activation, **options)(x)
        if self._dropout:
            x = keras.layers.Dropout(self._dropout, seed=self._seed(), name=f"{name}_dropout")(x)
        return x

    def _local(self, wiring: Wiring, channels: int, **options: Any) -> keras.Layer:
        # A membership has no taps, and the wirings before the filters lack their factor.
        pairs = zip(wiring.factors, self._shared, strict=False)
        shared = [share and factor.edges.taps is not None for factor, share in pairs]
        if any(shared):
            return GeoConv(wiring, channels, share_weights=shared, **options)
        return MaskedDense(wiring, channels, **options)

    def _head_options(self, quiet: bool) -> dict[str, Any]:
        """A `quiet` head starts small, so that a linear path beside it leads."""
        initializer = self._initializer(0.01 if quiet else 1)
        return {"name": "head", "kernel_initializer": initializer, "dtype": full_precision()}

    def _initializer(self, scale: float) -> keras.Initializer:
        return keras.initializers.VarianceScaling(scale, "fan_in", "uniform", seed=self._seed())

    def _seed(self) -> int | None:
        return None if self._seeds is None else int(self._seeds.integers(2**31 - 1))


def _pointwise(geometry: Geometry) -> Wiring:
    return ProductWiring([Wiring.identity(size) for size in geometry.input_shape])


def _with_every_feature(membership: Wiring) -> Wiring:
    """Ties to the first node any feature in none, which is a constant left out of a lattice."""
    left = np.flatnonzero(membership.factors[0].transpose().degrees == 0)
    if not left.size:
        return membership
    inputs, outputs = membership.edges[:2]
    return Wiring(np.append(inputs, left), np.append(outputs, 0 * left), shape=membership.shape)


def _numbered(name: str, wirings: Sequence[Wiring]) -> list[tuple[str, Wiring]]:
    if len(wirings) == 1:
        return [(name, wirings[0])]
    return [(f"{name}_{step}", wiring) for step, wiring in enumerate(wirings, start=1)]
