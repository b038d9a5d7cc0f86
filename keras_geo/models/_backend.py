"""What Keras leaves to its backend: tracing a function, and the slope of its outputs."""

from collections.abc import Callable
from typing import Any

import keras
from numpy.typing import NDArray

Tensor = Any


def traced(function: Callable[[Tensor], Any], shape: tuple[Any, ...]) -> Callable[[Tensor], Any]:
    """Returns `function` as a graph on float32 input. That pays from a few calls on."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(function)
    import tensorflow as tf

    graph = tf.function(lambda x: function(x), autograph=False)
    return graph.get_concrete_function(tf.TensorSpec(shape))


def input_gradients(function: Callable[[Tensor], Tensor], directions: NDArray, x: Tensor) -> Tensor:
    """Stacks, for each direction `d`, the gradient of `sum(function(x) * d)` at `x`."""
    if keras.backend.backend() == "jax":
        import jax

        y, pull_back = jax.vjp(function, x)
        return jax.lax.map(lambda d: pull_back(keras.ops.ones_like(y) * d)[0], directions)
    import tensorflow as tf

    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(x)
        y = function(x)
    return tf.stack([tape.gradient(y, x, tf.ones_like(y) * d) for d in directions])
