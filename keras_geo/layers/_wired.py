"""What every layer on a wiring does alike: checking inputs, and storing the wiring."""

from collections.abc import Iterable, MutableMapping
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_geo.geometry import Geometry, Wiring, fingerprint, wiring_from_config, wiring_to_config

Tensor = Any
Shape = tuple[Any, ...]

_FINGERPRINT = "wiring_fingerprint"


class WiredLayer(keras.layers.Layer):
    """A layer from `(batch, inputs)` or `(batch, inputs, channels)` to a wiring's outputs."""

    _argument = "wiring"
    """The name of the constructor's first argument."""
    _backwards = False
    """Whether the layer reads the wiring's outputs and writes its inputs."""

    def __init__(self, wiring: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(wiring, Geometry):
            raise TypeError(
                f"`{self._argument}` must be a wiring or a matrix, but it is {wiring!r}. Pass "
                "`geometry.neighbors()` for a local layer, or `geometry.coarsen()[1]` for pooling."
            )
        self.wiring = Wiring.from_mask(wiring, name=self._argument)
        if not self.wiring.num_edges:
            raise ValueError(
                f"`{self._argument}` of shape {self.wiring.shape} is zero everywhere. "
                "Put a nonzero at [i, j] to let output j read input i."
            )

    def _pin_input(self, input_shape: Shape, *, any_channels: bool = False) -> int:
        """Checks the input's shape, holds later inputs to it, and returns its channels."""
        inputs, outputs = self.wiring.shape[:: -1 if self._backwards else 1]
        line, layout = ("column", "fine, coarse") if self._backwards else ("row", "inputs, outputs")
        if len(input_shape) not in (2, 3) or None in input_shape[1:]:
            raise ValueError(
                f"{type(self).__name__} takes (batch, {inputs}) or (batch, {inputs}, channels), "
                f"but the input has shape {tuple(input_shape)}. Flatten the nodes into one axis "
                f"with `keras.layers.Reshape(({inputs}, -1))`."
            )
        if input_shape[1] != inputs:
            remedy = (
                f"this one looks transposed, so pass `{self._argument}.T`"
                if input_shape[1] == outputs
                else "make it from the same columns as the data"
            )
            raise ValueError(
                f"`{self._argument}` needs one {line} per input, but it has shape "
                f"{self.wiring.shape} and the data has {input_shape[1]} inputs. "
                f"It is laid out as ({layout}); {remedy}."
            )
        pinned = input_shape[1:2] if any_channels else input_shape[1:]
        axes = dict(enumerate(pinned, start=1))
        self.input_spec = keras.InputSpec(ndim=len(input_shape), axes=axes)
        return input_shape[2] if len(input_shape) == 3 else 1

    def _read(self, inputs: Tensor, mask: Tensor, *, blank: float = 0.0) -> Tensor:
        """Returns `(batch, inputs, channels)` in the layer's dtype, with `blank` where masked."""
        x = ops.cast(inputs, self.compute_dtype)
        x = x if len(x.shape) == 3 else ops.expand_dims(x, 2)
        return ops.where(ops.cast(mask, "bool")[..., None], x, blank) if by_node(mask) else x

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> Tensor:
        """Masks an output that reads no unmasked input or, among neighbours, that was masked."""
        if not by_node(previous_mask) or all(map(_has_loops, self.wiring.factors)):
            return previous_mask
        # A functional model passes a symbolic mask, which only Keras's own operations take.
        flow = self.wiring.transpose() if self._backwards else self.wiring
        read = ops.take(ops.transpose(ops.cast(previous_mask, "float32")), flow.edges.inputs, 0)
        return ops.transpose(ops.segment_sum(read, flow.edges.outputs, flow.shape[1])) > 0

    def _layout(self) -> Iterable[Any]:
        """The integer tables that give this layer's weights their meaning."""
        for factor in self.wiring.factors:
            yield from (factor.shape, *factor.edges[:2])

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        super().save_own_variables(store)
        store[_FINGERPRINT] = np.frombuffer(fingerprint(self._layout()), np.uint8)

    def load_own_variables(self, store: MutableMapping[str, Any]) -> None:
        saved = {key: store[key] for key in store.keys()}  # noqa: SIM118 (a store is no dict)
        if np.asarray(saved.pop(_FINGERPRINT, ())).tobytes() != fingerprint(self._layout()):
            raise ValueError(
                f"The weights for layer {self.name!r} were saved with another wiring. Build the "
                "model on the geometry that it was trained on, or open its `.keras` file."
            )
        super().load_own_variables(saved)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), self._argument: wiring_to_config(self.wiring)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, cls._argument: wiring_from_config(config[cls._argument])})


def by_node(mask: Tensor) -> bool:
    """Whether this is one of Keras's masks, and has a flag for each node, not for each sample."""
    return mask is not None and len(mask.shape) == 2


def _has_loops(wiring: Wiring) -> bool:
    loops = np.sum(wiring.edges.inputs == wiring.edges.outputs)
    return bool(wiring.shape == (loops, loops))
