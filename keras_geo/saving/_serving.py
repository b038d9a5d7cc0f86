"""How an exported model computes: with weights laid out once, and alike on every device."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_geo._backend import bfloat16_parts
from keras_geo.layers import MaskedDense
from keras_geo.layers.kernels import SPLIT_PRODUCTS

Tensor = Any
Call = Callable[..., Any]

# Up to this many outputs, multiplying value by value, which no device rounds, is the faster.
_FEW_UNITS = 3


def serving_calls(model: keras.Model, *, split_all: bool) -> dict[keras.Layer, Call]:
    """Returns what stands in for each innermost layer's `call`.

    A GPU rounds the inputs of a product to TF32, and a TPU to bfloat16. Heads and
    filters amplify that, so products are split into exact ones. In a
    trained masked layer each weight's error is its own, and they average out, so it keeps its
    speed unless `split_all`.
    """
    calls = {}
    for layer in model._flatten_layers():
        if layer.built and not layer._layers:
            call = layer.serving_call() if type(layer) is MaskedDense else layer.call
            split = split_all or not (isinstance(layer, MaskedDense) and layer.trainable)
            calls[layer] = _exact_dense(layer) if _is_plain_dense(layer) else splitting(call, split)
    return calls


@contextlib.contextmanager
def replaced(calls: dict[keras.Layer, Call]) -> Iterator[None]:
    """Makes the layers compute by `calls`, wherever in a model they are."""
    with contextlib.ExitStack() as stack:
        for layer, call in calls.items():
            if "call" in vars(layer):
                stack.callback(vars(layer).update, call=layer.call)
            else:
                stack.callback(vars(layer).pop, "call")
            vars(layer)["call"] = call
        yield


def has_own_weights(layer: keras.Layer) -> bool:
    """Whether a layer's serving call holds its own copy of the kernel."""
    return type(layer) is MaskedDense or _is_plain_dense(layer)


def splitting(call: Call, split: bool) -> Call:
    """Returns `call`, with its products split into exact ones or not."""

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        token = SPLIT_PRODUCTS.set(split)
        try:
            return call(*args, **kwargs)
        finally:
            SPLIT_PRODUCTS.reset(token)

    return wrapped


def _is_plain_dense(layer: keras.Layer) -> bool:
    return type(layer) is keras.layers.Dense and layer.dtype_policy.name == "float32"


def _exact_dense(layer: keras.layers.Dense) -> Call:
    kernel = ops.convert_to_tensor(layer.kernel)
    multiply = _by_value(kernel) if layer.units <= _FEW_UNITS else _by_parts(kernel)

    def call(inputs: Tensor, training: Any = None) -> Tensor:
        y = multiply(ops.cast(inputs, "float32"))
        return layer.activation(y if layer.bias is None else y + layer.bias)

    return call


def _by_value(kernel: Tensor) -> Call:
    rows = keras.Variable(ops.transpose(kernel), dtype="float32", trainable=False)
    return lambda x: ops.sum(ops.expand_dims(x, -2) * rows, -1)


def _by_parts(kernel: Tensor) -> Call:
    """Multiplies three parts of the input, as one batch, by each nonzero part of the kernel."""
    parts = bfloat16_parts(kernel, 3)
    parts = parts[:1] + [part for part in parts[1:] if np.any(part)]
    kernels = [keras.Variable(part, dtype="float32", trainable=False) for part in parts]
    size, units = kernel.shape

    def multiply(x: Tensor) -> Tensor:
        rows = ops.reshape(ops.stack(bfloat16_parts(x, 3)), (3, -1, size))
        terms = [ops.sum(ops.matmul(rows[: 3 - rank], own), 0) for rank, own in enumerate(kernels)]
        return ops.reshape(sum(reversed(terms[:-1]), terms[-1]), (*ops.shape(x)[:-1], units))

    return multiply
