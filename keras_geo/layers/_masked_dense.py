"""The local layer with a separate weight for every edge."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_geo.kernels import SparseProduct
from keras_geo.kernels._indexing import to_batch_first, to_node_major
from keras_geo.layers._local import LocalLayer
from keras_geo.layers._wired import Shape, Tensor

_LAID_OUT: ContextVar[dict[Any, list[Tensor]] | None] = ContextVar("laid_out", default=None)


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
        x = to_node_major(self._read(inputs, mask))
        if blocks := (_LAID_OUT.get() or {}).get(self):
            y = self._product.apply(x, blocks, *self.kernel.shape[1:])
        else:
            y = self._product(x, self.kernel, fast_gradient=training is not False)
        return self._finish(to_batch_first(self._activate(y)), inputs)

    def _bias_like_output(self) -> Tensor:
        return ops.reshape(self.bias, (self.wiring.shape[1], -1, 1))

    def _layout(self) -> Iterable[Any]:
        return (self.wiring.shape, *self.wiring.edges[:2])


def for_serving(model: keras.Model) -> Callable[[Tensor], Any]:
    """Returns the model's inference function, with today's masked kernels laid out once."""
    laid_out = {}
    for layer in model._flatten_layers():
        if type(layer) is MaskedDense and layer.built:
            blocks = layer._product.lay_out(ops.cast(layer.kernel, layer.compute_dtype))
            laid_out[layer] = [
                keras.Variable(b, dtype=layer.compute_dtype, trainable=False) for b in blocks
            ]

    def infer(x: Tensor) -> Any:
        token = _LAID_OUT.set(laid_out)
        try:
            return model(x, training=False)
        finally:
            _LAID_OUT.reset(token)

    return infer
