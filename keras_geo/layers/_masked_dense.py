"""The local layer with a separate weight for every edge."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_geo.layers._local import LocalLayer
from keras_geo.layers._wired import Shape, Tensor
from keras_geo.layers.kernels import SparseProduct, to_batch_first, to_node_major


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
        self._check_constraint()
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

    def call(self, inputs: Tensor, training: bool | None = None, mask: Tensor = None) -> Tensor:
        multiply = partial(self._product, kernel=self.kernel, fast_gradient=training is not False)
        return self._apply(multiply, inputs, mask=mask)

    def connections(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """Returns each edge's input, its output, its row of `kernel`, and its share of that row."""
        count = self.wiring.num_edges
        return (*self.wiring.edges[:2], np.arange(count), np.ones(count))

    def serving_call(self) -> Callable[..., Tensor]:
        """Returns what `call` computes with today's kernel, which is laid out only once."""
        blocks = [
            keras.Variable(block, dtype=self.compute_dtype, trainable=False)
            for block in self._product.lay_out(ops.cast(self.kernel, self.compute_dtype))
        ]
        _, c_in, c_out = self.kernel.shape
        return partial(
            self._apply, partial(self._product.apply, blocks=blocks, c_in=c_in, c_out=c_out)
        )

    def _apply(
        self,
        multiply: Callable[[Tensor], Tensor],
        inputs: Tensor,
        training: Any = None,
        mask: Tensor = None,
    ) -> Tensor:
        y = multiply(to_node_major(self._read(inputs, mask)))
        return self._finish(to_batch_first(self._activate(y)), inputs)

    def _bias_like_output(self) -> Tensor:
        return ops.reshape(self.bias, (self.wiring.shape[1], -1, 1))

    def _layout(self) -> Iterable[Any]:
        return (self.wiring.shape, *self.wiring.edges[:2])
