"""The layer that fills in missing values from their neighbours."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_geo._backend import is_concrete
from keras_geo._formats import check_intact, pack, unpack
from keras_geo.layers.kernels import constant, gather
from keras_geo.layers.preprocessing._scaling import Measured, Tensor

# The energy is in noise variances, so this is far below what a measurement could show.
_TOLERANCE = 1e-5
# A run of n missing points on a smooth spectrum takes about n^2 / 4 steps.
_MOST_STEPS = 1_000


@keras.saving.register_keras_serializable("keras_geo")
class Impute(Measured):
    """Gives each missing value (NaN) its expectation, given the other values of its row.

    With `z = (x - fill) / scale`, each column is modelled as a regression on a few neighbours,
    which makes a Gaussian Markov random field (Vecchia, 1988). The missing `z` minimise the sum
    over columns `j` of `(coefficients[j] @ z[[j, *neighbors[j]]]) ** 2`, by conjugate gradients.
    On a smooth line that is interpolation, and without neighbours it is `fill`.

    Args:
        fill: The mean of each column, for samples of any shape.
        scale: The deviation of each column.
        coefficients: `(columns, 1 + k)`: 1 and the negated slopes, over the residual deviation.
        neighbors: `(columns, k)` flat indices. Padding has weight 0. Without it, only `fill` is
            given.
    """

    _names = ("fill", "scale", "coefficients")

    def __init__(self, *arrays: ArrayLike, neighbors: Any = None, **kwargs: Any) -> None:
        super().__init__(*arrays, **kwargs)
        self._neighbors = None if neighbors is None else np.asarray(neighbors, np.int32)

    def call(self, inputs: Tensor) -> Tensor:
        missing = ops.isnan(inputs)
        arrays = [ops.convert_to_tensor(variable) for variable in self.weights]
        if self._neighbors is None:
            return ops.where(missing, arrays[0], inputs)

        def filled() -> Tensor:
            z = ops.stop_gradient((inputs - arrays[0]) / arrays[1])
            z = self._solve(ops.transpose(ops.reshape(z, (-1, arrays[2].shape[0]))), arrays[2])
            z = ops.reshape(ops.transpose(z), (-1, *inputs.shape[1:]))
            # The ONNX converter turns `where` into products, unless it sees the test for NaN.
            z = ops.stop_gradient(z) * arrays[1] + arrays[0]
            return ops.where(ops.isnan(inputs), z, inputs)

        if is_concrete(missing):
            return filled() if ops.any(missing) else inputs
        return ops.cond(ops.any(missing), filled, lambda: inputs)

    def _solve(self, z: Tensor, weights: Tensor) -> Tensor:
        """Fills in `(columns, batch)`. Each row stops by itself, whatever else is in the batch."""
        assert self._neighbors is not None
        size = len(self._neighbors)
        table = np.column_stack([np.arange(size, dtype=np.int32), self._neighbors])
        weights, missing = ops.reshape(weights, (*table.shape, 1)), ops.isnan(z)

        def scatter(terms: Tensor) -> Tensor:
            return ops.segment_sum(
                ops.reshape(terms, (table.size, -1)), constant(table.ravel()), size
            )

        def forward(values: Tensor) -> Tensor:
            return ops.sum(weights * gather(values, table), 1)

        def backward(residuals: Tensor) -> Tensor:
            return ops.where(missing, scatter(weights * ops.reshape(residuals, (size, 1, -1))), 0.0)

        def step(z: Tensor, descent: Tensor, direction: Tensor, energy: Tensor) -> tuple:
            image = forward(direction)
            goes_on = ops.cast(energy > _TOLERANCE, z.dtype)
            length = goes_on * energy / (ops.sum(image * image, 0) + (1 - goes_on))
            descent = descent - length * backward(image)
            left = ops.sum(descent * descent / diagonal, 0)
            ratio = goes_on * left / (energy + (1 - goes_on))
            return z + length * direction, descent, descent / diagonal + ratio * direction, left

        diagonal, z = scatter(weights * weights), ops.where(missing, 0.0, z)
        descent = -backward(forward(z))
        start = (z, descent, descent / diagonal, ops.sum(descent * descent / diagonal, 0))
        return ops.while_loop(
            lambda *state: ops.any(state[3] > _TOLERANCE), step, start, _MOST_STEPS
        )[0]

    def get_config(self) -> dict[str, Any]:
        if self._neighbors is None:
            return super().get_config()
        offsets = self._neighbors - np.arange(len(self._neighbors))[:, None]
        return {**super().get_config(), "neighbors": pack(offsets, "<i4")}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        if "neighbors" not in config:
            return super().from_config(config)
        size, width = config["coefficients"]["shape"]
        offsets = unpack(config["neighbors"], "<i4", size * (width - 1)).reshape(size, -1)
        neighbors = offsets + np.arange(size)[:, None]
        check_intact(np.all((neighbors >= 0) & (neighbors < size)), "A neighbour is no column")
        return super().from_config({**config, "neighbors": neighbors})
