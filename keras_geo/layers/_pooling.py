"""Layers without weights that move between the levels of a geometry."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_geo._checks import check_choice
from keras_geo.layers._wired import Shape, Tensor, WiredLayer, by_node
from keras_geo.layers.kernels import Resampler


class _Resampling(WiredLayer):
    """What pooling and unpooling have in common."""

    def __init__(self, wiring: Any, mode: str, **kwargs: Any) -> None:
        super().__init__(wiring, **kwargs)
        self.mode = mode
        flow = self.wiring.transpose() if self._backwards else self.wiring
        for factor in flow.factors:
            if not factor.degrees.all():
                raise ValueError(
                    f"{'Row' if self._backwards else 'Column'} {np.argmin(factor.degrees)} of "
                    "`wiring` has no edge, so that node would have no value. Give it an edge, "
                    "or remove it."
                )
        self._resampler = Resampler(flow, mode)

    def build(self, input_shape: Shape) -> None:
        self._pin_input(input_shape, any_channels=True)

    def call(self, inputs: Tensor, training: bool | None = None, mask: Tensor = None) -> Tensor:
        x = self._read(inputs, mask, blank=-np.inf if self.mode == "max" else 0.0)
        y = self._resampler(x, fast_gradient=training is not False)
        if by_node(mask):
            share = self._resampler(ops.cast(mask, y.dtype)[..., None], fast_gradient=False)
            y = y if self.mode == "max" else y / ops.where(share > 0, share, 1.0)
            y = ops.where(share > 0, y, 0.0)
        return y if len(inputs.shape) == 3 else ops.squeeze(y, 2)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.wiring.shape[0 if self._backwards else 1], *input_shape[2:])


@keras.saving.register_keras_serializable("keras_geo")
class Pooling(_Resampling):
    """Gives each output the average or the maximum of its inputs, channel by channel.

    Args:
        wiring: A `Wiring`, such as the one from `geometry.coarsen()`, or a mask of shape
            `(inputs, outputs)`. An input may go to several outputs, and every output needs
            an input. The average uses a `Wiring`'s weights, if it has any.
        mode: "average" or "max".

    Shapes:
        `(batch, inputs, channels)` maps to `(batch, outputs, channels)`, and
        `(batch, inputs)` to `(batch, outputs)`.

    Example:
        >>> layer = Pooling(np.array([[1, 0], [1, 1], [0, 1]]))
        >>> np.asarray(layer(np.array([[1.0, 3.0, 7.0]])))
        array([[2., 5.]], dtype=float32)
    """

    def __init__(self, wiring: Any, mode: str = "average", **kwargs: Any) -> None:
        check_choice("mode", mode, ("average", "max"))
        super().__init__(wiring, mode, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}


@keras.saving.register_keras_serializable("keras_geo")
class Unpooling(_Resampling):
    """Goes back along a pooling: each fine node takes the average of its parents.

    Args:
        wiring: The same wiring or mask that `Pooling` takes, of shape `(fine, coarse)`.

    Shapes:
        `(batch, coarse, channels)` maps to `(batch, fine, channels)`, and `(batch, coarse)`
        to `(batch, fine)`.

    Example:
        >>> layer = Unpooling(np.array([[1, 0], [1, 1], [0, 1]]))
        >>> np.asarray(layer(np.array([[2.0, 5.0]])))
        array([[2. , 3.5, 5. ]], dtype=float32)
    """

    _backwards = True

    def __init__(self, wiring: Any, **kwargs: Any) -> None:
        super().__init__(wiring, "average", **kwargs)
