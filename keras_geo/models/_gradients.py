"""The slope of a model's outputs with respect to its input, which Keras leaves to the backend."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray


def input_gradients(function: Callable[[Any], Any], x: NDArray, directions: NDArray) -> NDArray:
    """Returns, for each direction `d`, the gradient of `sum(function(x) * d)` at `x`."""
    tensor = keras.ops.convert_to_tensor(x)
    if keras.backend.backend() == "jax":
        import jax

        y, pull_back = jax.vjp(function, tensor)
        return np.array([pull_back(keras.ops.ones_like(y) * d)[0] for d in directions])
    import tensorflow as tf

    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(tensor)
        y = function(tensor)
    slopes = (tape.gradient(y, tensor, tf.ones_like(y) * d) for d in directions)
    return np.array([tf.convert_to_tensor(slope) for slope in slopes])
