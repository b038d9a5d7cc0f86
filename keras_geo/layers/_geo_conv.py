"""The local layer whose weights are shared between nodes."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_geo._checks import check_flags
from keras_geo.geometry import Wiring
from keras_geo.layers._local import LocalLayer
from keras_geo.layers._wired import Shape, Tensor
from keras_geo.layers.kernels import SharedProduct


@keras.saving.register_keras_serializable("keras_geo")
class GeoConv(LocalLayer):
    """A convolution on any geometry: edges with the same tap share one weight.

    Computes `activation(sum(mean(x[i] for i read by tap t) @ kernel[t] for each t) + bias)`.
    On a line or a grid a tap is an offset, and this is Keras's convolution with
    `padding="same"`. On a circle it wraps. On a graph a tap is a hop count, and among points
    it is the node itself or one of three rings of distance.

    Args:
        wiring: A `Wiring` with taps, such as `geometry.neighbors()`.
        channels: Values per output node. Left out, the output has the input's channels.
        share_weights: One bool, or one per factor of a product. Along an unshared factor
            every edge has its own weight, and every node its own bias.
        **options: As for `MaskedDense`.

    Shapes:
        `(batch, inputs, c_in)` maps to `(batch, outputs, channels)`. `kernel` is
        `(rows, c_in, channels)`. Its rows are in row-major order of the factors' taps, or of
        their edges where they are unshared, so on a grid it reshapes to a `Conv2D` kernel.

    Example:
        >>> from keras_geo import Circle
        >>> layer = GeoConv(Circle(100).neighbors(), 4)
        >>> tuple(layer(np.ones((8, 100, 2))).shape), layer.count_params()
        ((8, 100, 4), 28)
    """

    def __init__(
        self,
        wiring: Any,
        channels: int | None = None,
        *,
        share_weights: bool | Sequence[bool] = True,
        **options: Any,
    ) -> None:
        super().__init__(wiring, channels, **options)
        self.share_weights = check_flags("share_weights", share_weights, len(self.wiring.factors))
        for factor, shared in self._factors():
            if shared and factor.edges.taps is None:
                raise ValueError(
                    f"{factor!r} has no taps to say which edges share a weight. Pass "
                    "`geometry.neighbors()` or `Wiring(..., taps=)`, or use `MaskedDense`."
                )
        if not all(self.share_weights):
            self._check_constraint()
        self._product = SharedProduct(self.wiring, self.share_weights)

    def build(self, input_shape: Shape) -> None:
        c_in = self._pin_input(input_shape)
        c_out = self.channels or c_in
        reads, readers = [], []
        for (factor, shared), rows in zip(self._factors(), self._product.rows, strict=True):
            inputs, outputs = factor.edges[:2]
            reads.append(np.full(rows, rows) if shared else factor.degrees[outputs])
            readers.append(np.full(rows, rows) if shared else np.bincount(inputs)[inputs])
        self._add_weights(
            (math.prod(self._product.rows), c_in, c_out),
            (*(factor.shape[1] for factor, shared in self._factors() if not shared), c_out),
            reads=reduce(np.kron, reads),
            readers=reduce(np.kron, readers),
        )

    def call(self, inputs: Tensor, training: bool | None = None, mask: Tensor = None) -> Tensor:
        x, fast = self._read(inputs, mask), training is not False
        if all(self.share_weights):
            y = self._product(x, self.kernel, fast_gradient=fast, finish=self._activate)
        else:
            y = self._activate(self._product(x, self.kernel, fast_gradient=fast))
        return self._finish(y, inputs)

    def connections(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """Returns each edge's input, its output, its row of `kernel`, and its share of that row."""
        return self._product.connections()

    def _bias_like_output(self) -> Tensor:
        if all(self.share_weights):
            return self.bias
        sizes = [factor.shape[1] for factor in self.wiring.factors]
        own = [1 if shared else factor.shape[1] for factor, shared in self._factors()]
        bias = ops.broadcast_to(ops.reshape(self.bias, (*own, -1)), (*sizes, self.bias.shape[-1]))
        return ops.reshape(bias, (self.wiring.shape[1], -1))

    def _factors(self) -> Iterable[tuple[Wiring, bool]]:
        return zip(self.wiring.factors, self.share_weights, strict=True)

    def _layout(self) -> Iterable[Any]:
        taps = (factor.edges.taps if shared else () for factor, shared in self._factors())
        return (*super()._layout(), *taps)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "share_weights": list(self.share_weights)}
