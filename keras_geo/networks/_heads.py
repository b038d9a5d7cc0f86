"""The ways from a network's local layers, and from its features, to its scores."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras

from keras_geo._backend import full_precision
from keras_geo.geometry import Geometry
from keras_geo.layers.lattice import Summary
from keras_geo.layers.preprocessing import Deviations, RunningStandardize
from keras_geo.networks._blocks import Blocks
from keras_geo.networks._inputs import LIMIT
from keras_geo.networks._plan import Level, is_outline
from keras_geo.preprocessing import flatten

Tensor = Any

# A group of features is scaled to sum to its reach: how many learning rates a step can move a
# score through it. Where weights are shared, what a pattern is leads, and where it is follows.
_SUMMARIES, _PLACES, _COLUMNS = 670, 190, 60
# Where they are not, the linear path leads.
_NODES, _COLUMNS_ALONE = 300, 2_000
# So it does, with this many times its reach, where neighbours turn out to be unrelated.
_WHITE = 6.0
# A squared error is steeper than a cross-entropy.
_QUANTITIES = 0.25
_STRETCHES = 4
_JOINT_UNITS = 256
_FLOOR = 1e-3
# Each place has a linear map of its own, which overfits unless it learns slowly.
_LOCAL_GAIN = 0.2
_DROPOUT = 0.3
# Positions are hidden in this share of the training rows, so that patterns must serve alone.
_POSITION_DROPOUT = 0.5
_LINEAR_L2 = 1e-3


class Brake(NamedTuple):
    """What keeps the local layers from undoing a linear path that starts at its solution."""

    error: float = 1.0
    """The size of what is left to learn."""
    trust: float = 1.0
    """The share of what they learn that predictions use."""


class Heads:
    """Makes the layers that give `units` scores for each row.

    Args:
        blocks: The maker of the local layers.
        units: The number of scores.
        classifies: Whether they are logits.
    """

    def __init__(self, blocks: Blocks, units: int, *, classifies: bool) -> None:
        self._blocks, self._units, self._classifies = blocks, units, classifies
        self._is_shared = any(blocks.shared)

    def levels(self, stages: Sequence[Tensor], levels: Sequence[Level], brake: Brake) -> Tensor:
        """Reads each level's summary along the shared axes, and the last one's coarse places."""
        last, axes = levels[-1].geometry, [k for k, on in enumerate(self._blocks.shared) if on]
        ordered, groups = [axis for axis in axes if last.factors[axis].is_ordered], []
        if axes:
            summaries = [
                Summary(level.geometry.shape, axes, name=f"summary_{number}")(x)
                for number, (x, level) in enumerate(zip(stages, levels, strict=True), start=1)
            ]
            groups.append(self._read(_joined(summaries), _SUMMARIES, brake, "summaries"))
        if not is_outline(levels[0].geometry, self._blocks.shared):
            x = Summary(last.shape, ordered, _STRETCHES, name="stretches")(stages[-1])
            x = self._read(x, _PLACES if axes else _NODES, brake, "places")
            groups.append(self.optional(x, "places"))
        return self._dense("head", use_bias=brake.error == 1)(_joined(groups))

    def summary(self, x: Tensor, level: Level) -> Tensor:
        """Returns a level as a flat row with a total variance of 1."""
        factors = zip(level.geometry.factors, self._blocks.shared, strict=True)
        axes = [axis for axis, (factor, on) in enumerate(factors) if on and factor.is_ordered]
        x = Summary(level.geometry.shape, axes, _STRETCHES, name="joint_stretches")(x)
        gain = x.shape[1] ** -0.5
        return RunningStandardize(drifts=True, floor=_FLOOR, gain=gain, name="joint_inputs")(x)

    def joint(self, summaries: list[Tensor], brake: Brake) -> Tensor:
        """Reads the summaries of several blocks through a hidden layer, so they can interact."""
        start = keras.initializers.RandomNormal(0, len(summaries) ** -0.5, self._blocks.seed())
        options = {"kernel_initializer": start, "name": "joint", "dtype": full_precision()}
        x = keras.layers.Dense(_JOINT_UNITS, "relu", **options)(_joined(summaries))
        return self._dense("joint_head", use_bias=False)(self._read(x, _PLACES, brake, "joints"))

    def dense(self, x: Tensor, head: str, *, quiet: bool) -> Tensor:
        """Reads the last level alone: flat, or averaged over its nodes."""
        if head == "average":
            options = {"data_format": "channels_last", "dtype": full_precision()}
            x = keras.layers.GlobalAveragePooling1D(name="average", **options)(x)
        else:
            x = keras.layers.Flatten("channels_last", name="flat_nodes")(x)
        return keras.layers.Dense(self._units, **self._blocks.head_options(quiet))(x)

    def linear_path(self, features: Tensor) -> Tensor:
        """Maps `(batch, features, channels)` straight to the scores."""
        if self._blocks.plain:
            penalty = keras.regularizers.L2(_LINEAR_L2)
            layer = self._dense("linear_path", use_bias=False, kernel_regularizer=penalty)
            return layer(flatten(features))
        options: dict[str, Any] = {"limit": LIMIT, "name": "linear_path_inputs"}
        if self._is_shared and not self._blocks.filtered:
            least, gain = 0.0 if self._classifies else 1.0, self._gain(features, _COLUMNS)
            x = Deviations(least, _WHITE, floor=0.1, gain=gain, **options)(features)
        else:
            gain = self._gain(features, _COLUMNS_ALONE)
            x = RunningStandardize(floor=0.1 * self._is_shared, gain=gain, **options)(features)
        return self.optional(self._dense("linear_path", use_bias=False)(flatten(x)), "linear_path")

    def local_linear_path(self, features: Tensor, geometry: Geometry) -> Tensor:
        """Maps each feature's neighbours straight to its scores."""
        options: dict[str, Any] = {"use_bias": False, "kernel_initializer": "zeros"}
        if self._blocks.plain:
            options["kernel_regularizer"] = keras.regularizers.L2(_LINEAR_L2)
        layer = self._blocks.linear(geometry, self._units, dtype=full_precision(), **options)
        if not self._blocks.plain:
            gain = keras.layers.Rescaling(
                _LOCAL_GAIN, name="linear_path_inputs", dtype=full_precision()
            )
            features = gain(features)
        return layer(features)

    def optional(self, x: Tensor, name: str) -> Tensor:
        """Hides all of `x`, which tells positions, in some of a classifier's training rows."""
        if not (self._classifies and self._is_shared) or self._blocks.filtered:
            return x
        options = {"seed": self._blocks.seed(), "name": f"{name}_hidden", "dtype": full_precision()}
        return keras.layers.Dropout(_POSITION_DROPOUT, (None, 1), **options)(x)

    def _read(self, x: Tensor, reach: float, brake: Brake, name: str) -> Tensor:
        gain = self._gain(x, reach) * brake.error
        x = RunningStandardize(drifts=True, floor=_FLOOR, gain=gain, trust=brake.trust, name=name)(
            x
        )
        if not self._classifies:
            return x
        options = {"seed": self._blocks.seed(), "dtype": full_precision()}
        return keras.layers.Dropout(_DROPOUT, name=f"{name}_dropout", **options)(x)

    def _gain(self, x: Tensor, reach: float) -> float:
        # A few features would have to be large, and then a step overshoots.
        share = reach / math.prod(x.shape[1:])
        return min(share, math.sqrt(share)) * (1 if self._classifies else _QUANTITIES)

    def _dense(self, name: str, **options: Any) -> keras.Layer:
        options = {"kernel_initializer": "zeros", "dtype": full_precision(), **options}
        return keras.layers.Dense(self._units, name=name, **options)


def _joined(parts: list[Tensor]) -> Tensor:
    return keras.layers.Concatenate(dtype=full_precision())(parts) if len(parts) > 1 else parts[0]
