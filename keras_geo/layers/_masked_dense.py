"""The local layer with a separate weight for every edge."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_geo.kernels import SparseProduct
from keras_geo.kernels._indexing import to_node_major
from keras_geo.layers._local import LocalLayer
from keras_geo.layers._wired import Shape, Tensor


@keras.saving.register_keras_serializable("keras_geo")
class MaskedDense(LocalLayer):
    """A dense layer in which each output reads only the inputs that `mask` allows.

    Computes `activation(x @ (kernel * mask) + bias)`. Only the allowed connections have
    weights, so time and memory grow with their number. As in that formula, a NaN or an
    infinity in a sample can reach outputs of that sample which do not read it.

    Args:
        mask: Array, sparse matrix or `Wiring` of shape `(inputs, outputs)`. A nonzero at
            `[i, j]` lets output `j` read input `i`, whatever its value.
        channels: Values per output node. Left out, the output has the input's channels, so
            `(batch, inputs)` maps to `(batch, outputs)`.
        **options: As for `keras.layers.Dense`: `activation`, `use_bias`, and the initializer,
            regularizer and constraint of `kernel` and `bias`. Variance-scaling initializers,
            such as the default "lecun_uniform", count each node's own edges.

    Shapes:
        `(batch, inputs, c_in)` maps to `(batch, outputs, channels)`. `kernel` is
        `(edges, c_in, channels)`, with the edges sorted by (output, input).

    Example:
        Two outputs share the middle input: four weights and two biases.

        >>> layer = MaskedDense(np.array([[1, 0], [1, 1], [0, 1]]))
        >>> tuple(layer(np.ones((8, 3))).shape), layer.count_params()
        ((8, 2), 6)
    """

    _argument = "mask"

    def __init__(self, mask: Any, channels: int | None = None, **options: Any) -> None:
        super().__init__(mask, channels, **options)
        axes = np.ravel(getattr(self.kernel_constraint, "axis", ()))
        if 0 in axes % 3:
            raise ValueError(
                f"{type(self.kernel_constraint).__name__} with axis {axes.tolist()} would span all "
                "the layer's edges, because `kernel` is (edges, c_in, channels). Pass `axis=1` to "
                "constrain each edge, or use a `kernel_regularizer`."
            )
        self._product = SparseProduct(self.wiring)

    def build(self, input_shape: Shape) -> None:
        c_in = self._pin_input(input_shape)
        inputs, outputs = self.wiring.edges[:2]
        self._add_weights(
            (self.wiring.num_edges, c_in, self.channels or c_in),
            self.compute_output_shape(input_shape)[1:],
            reads=self.wiring.degrees[outputs],
            readers=np.bincount(inputs)[inputs],
        )

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = to_node_major(self._read(inputs))
        y = self._product(x, self.kernel, fast_gradient=training is not False)
        if self.bias is not None:
            y = y + ops.reshape(self.bias, (self.wiring.shape[1], -1, 1))
        return self._finish(y, inputs, node_major=True)

    def _layout(self) -> Iterable[Any]:
        return (self.wiring.shape, *self.wiring.edges[:2])
