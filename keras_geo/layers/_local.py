"""The options and weights that trainable layers on a wiring have in common."""

import math
from typing import Any

import keras
import numpy as np
from keras import activations, constraints, initializers, ops, regularizers
from numpy.typing import ArrayLike

from keras_geo._checks import check_count
from keras_geo.layers._wired import Shape, Tensor, WiredLayer

_MAX_WEIGHTS = 1_000_000_000
_ELEMENTWISE = frozenset(
    map(
        activations.get,
        ("linear", "relu", "leaky_relu", "elu", "selu", "gelu", "silu", "tanh", "softplus"),
    )
)


class LocalLayer(WiredLayer):
    """A wired layer with a kernel, a bias and an activation, configured like `Dense`."""

    def __init__(
        self,
        wiring: Any,
        channels: int | None = None,
        *,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "lecun_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(wiring, **kwargs)
        self.channels = None if channels is None else check_count("channels", channels)
        self.activation = activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.bias_initializer = initializers.get(bias_initializer)
        self.kernel_regularizer = regularizers.get(kernel_regularizer)
        self.bias_regularizer = regularizers.get(bias_regularizer)
        self.kernel_constraint = constraints.get(kernel_constraint)
        self.bias_constraint = constraints.get(bias_constraint)

    def _check_constraint(self) -> None:
        """Refuses a norm along the kernel's rows, for a layer whose nodes have their own."""
        axis = getattr(self.kernel_constraint, "axis", ())
        if axis is None or 0 in np.ravel(axis) % 3:
            raise ValueError(
                f"{type(self.kernel_constraint).__name__} with axis {np.ravel(axis).tolist()} "
                "would span all the layer's edges, because `kernel` is (edges, c_in, channels). "
                "Pass `axis=1` to constrain each edge, or use a `kernel_regularizer`."
            )

    def _add_weights(
        self, kernel_shape: Shape, bias_shape: Shape, *, reads: ArrayLike, readers: ArrayLike
    ) -> None:
        """Makes a `(rows, c_in, c_out)` kernel and a bias.

        Args:
            kernel_shape: The kernel's shape.
            bias_shape: The bias's shape.
            reads: For each kernel row, how many nodes its output reads.
            readers: For each kernel row, how many nodes read its input.
        """
        if (count := math.prod(kernel_shape)) > _MAX_WEIGHTS:
            raise ValueError(
                f"Layer {self.name!r} needs {count:,} weights, and the limit is {_MAX_WEIGHTS:,}. "
                "Use fewer channels or smaller neighbourhoods, or share the weights."
            )
        fan_in = np.multiply(reads, kernel_shape[1])
        fan_out = np.multiply(readers, kernel_shape[2])
        self.kernel = self.add_weight(
            name="kernel",
            shape=kernel_shape,
            initializer=_with_fans(self.kernel_initializer, fan_in, fan_out),
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        self.bias: Any = None
        if self.use_bias:
            self.bias = self.add_weight(
                name="bias",
                shape=bias_shape,
                initializer=self.bias_initializer,
                regularizer=self.bias_regularizer,
                constraint=self.bias_constraint,
            )

    def _bias_like_output(self) -> Tensor:
        """Returns the bias in a shape that adds to the layer's product."""
        raise NotImplementedError

    def _activate(self, y: Tensor) -> Tensor:
        """Adds the bias, and applies the activation if the layout of `y` is nothing to it.

        Applied this early, it fuses with a convolution, and lets two layers' transposes cancel.
        """
        if self.bias is not None:
            bias = self._bias_like_output()
            y = ops.add(y, bias) if len(bias.shape) == 1 else y + bias
        return self.activation(y) if self.activation in _ELEMENTWISE else y

    def _finish(self, y: Tensor, inputs: Tensor) -> Tensor:
        """Gives a batch-first `y` the layer's output shape, and any other activation."""
        if self.channels is None and len(inputs.shape) == 2:
            y = ops.squeeze(y, 2)
        return y if self.activation in _ELEMENTWISE else self.activation(y)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        channels = input_shape[2:] if self.channels is None else (self.channels,)
        return (input_shape[0], self.wiring.shape[1], *channels)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "channels": self.channels,
            "activation": activations.serialize(self.activation),
            "use_bias": self.use_bias,
            "kernel_initializer": initializers.serialize(self.kernel_initializer),
            "bias_initializer": initializers.serialize(self.bias_initializer),
            "kernel_regularizer": regularizers.serialize(self.kernel_regularizer),
            "bias_regularizer": regularizers.serialize(self.bias_regularizer),
            "kernel_constraint": constraints.serialize(self.kernel_constraint),
            "bias_constraint": constraints.serialize(self.bias_constraint),
        }


def _with_fans(initializer: Any, fan_in: Any, fan_out: Any) -> Any:
    """Makes Keras's scaled initializers use each node's own fan, not the layer's."""
    if isinstance(initializer, initializers.Orthogonal):
        return lambda shape, dtype=None: (
            initializer(shape, dtype=dtype)
            * ops.cast(np.sqrt(shape[0] * shape[1] / np.reshape(fan_in, (-1, 1, 1))), dtype)
        )
    if not isinstance(initializer, initializers.VarianceScaling):
        return initializer
    fans = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}
    unit = keras.initializers.VarianceScaling(
        initializer.scale, "fan_in", initializer.distribution, seed=initializer.seed
    )

    def initialize(shape: Shape, dtype: Any = None) -> Tensor:
        values = ops.reshape(unit((1, math.prod(shape)), dtype=dtype), shape)
        return values * ops.cast(np.reshape(fans[initializer.mode] ** -0.5, (-1, 1, 1)), dtype)

    return initialize
