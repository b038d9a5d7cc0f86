"""The optimizer that lets a plain `fit` do well in a few hundred steps, with no schedule."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

Tensor = Any

_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
# A local kernel shrinks by this share of the learning rate at each step.
_DECAY = 0.2
# The average is mostly over the last eighth of a fit's steps, up to this many. Over more, it would
# stray from the weights whose features the running statistics describe.
_RECENCY, _MEMORY = 8, 100
# The coefficients of the Newton-Schulz polynomial (Jordan and others, 2024), and its repeats.
_A, _B, _C, _REPEATS = 3.4445, -4.775, 2.0315, 4


@keras.saving.register_keras_serializable("keras_geo")
class AveragedMuon(keras.optimizers.Optimizer):
    """Muon (Jordan and others, 2024) for local kernels, and normalised momentum for the rest.

    Each tensor's step has a root mean square of about `learning_rate`. Unlike Adam's, it keeps
    the gradient's proportions, so a linear path tends to the solution of least norm, as ridge
    does. When `fit` ends, the weights become their average over its last steps.
    """

    def __init__(self, learning_rate: Any = 2e-3, **kwargs: Any) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)

    def build(self, variables: Sequence[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        self._momenta, self._lags = self.add_optimizer_variables(variables, ["momentum", "lag"])
        self._squares = [self.add_variable((), dtype=v.dtype, name="square") for v in variables]
        self._first_step = self.add_variable((), dtype="float32", name="first_step")

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index, dtype = self._get_variable_index(variable), variable.dtype
        gradient, steps = ops.cast(gradient, dtype), ops.cast(self.iterations, dtype)
        momentum = _MOMENTUM * self._momenta[index] + (1 - _MOMENTUM) * gradient
        self.assign(self._momenta[index], momentum)
        if len(variable.shape) == 3:
            ahead = _MOMENTUM * momentum + (1 - _MOMENTUM) * gradient
            step = _orthogonal(ahead) + _DECAY * variable
        else:
            square = _SQUARES_MOMENTUM * self._squares[index]
            square += (1 - _SQUARES_MOMENTUM) * ops.mean(gradient * gradient)
            self.assign(self._squares[index], square)
            size = ops.sqrt(square / (1 - _SQUARES_MOMENTUM ** (steps + 1))) + 1e-20
            step = momentum / (size * (1 - _MOMENTUM ** (steps + 1)))
        step *= ops.cast(learning_rate, dtype)
        self.assign_sub(variable, step)
        # A lag is the average less the variable.
        averaged = ops.minimum(steps - ops.cast(self._first_step, dtype), _RECENCY * _MEMORY)
        self.assign(
            self._lags[index], (self._lags[index] + step) * (averaged / (averaged + _RECENCY))
        )

    def finalize_variable_values(self, var_list: Sequence[Any]) -> None:
        if not self.built:
            return
        for variable, lag in zip(self._trainable_variables, self._lags, strict=True):
            variable.assign(variable + lag)
            lag.assign(ops.zeros(lag.shape, lag.dtype))
        self._first_step.assign(ops.cast(self.iterations, "float32"))


def _orthogonal(kernel: Tensor) -> Tensor:
    """Evens out the singular values of `(rows * c_in, c_out)`, with a root mean square of 1.

    The iteration runs on the small Gram matrix, so only two products grow with the edges.
    """
    x = ops.reshape(kernel, (-1, kernel.shape[2]))
    x = x / (ops.max(ops.abs(x)) + 1e-30)
    gram = ops.matmul(ops.transpose(x), x)
    factor = identity = ops.eye(x.shape[1], dtype=x.dtype)
    gram = gram / (ops.sum(gram * identity) + 1e-30)
    for _ in range(_REPEATS):
        polynomial = _A * identity + _B * gram + _C * ops.matmul(gram, gram)
        factor = ops.matmul(factor, polynomial)
        gram = ops.matmul(polynomial, ops.matmul(gram, polynomial))
    x = ops.matmul(x, factor)
    return ops.reshape(x * ops.rsqrt(ops.mean(x * x) + 1e-30), kernel.shape)
