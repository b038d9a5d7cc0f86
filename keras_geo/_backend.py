"""What Keras leaves to its backend: tracing, gradients, and the precision of products."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import keras

Tensor = Any

_HALF = ("float16", "bfloat16")


def traced(function: Callable[[Tensor], Any], shape: tuple[Any, ...]) -> Callable[[Tensor], Any]:
    """Returns `function` as a graph on float32 input. That pays from a few calls on."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(function)
    import tensorflow as tf
    from tensorflow.python.eager.context import FunctionCallOptions, context

    graph = tf.function(lambda x: function(x), autograph=False)
    graph = graph.get_concrete_function(tf.TensorSpec(shape))
    # Optimising a graph takes as long as tracing it, and makes a call only a few per cent faster.
    # Without that it also rounds as eager code does. The public switch would hit other threads.
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    unoptimized = FunctionCallOptions(config_proto=config)

    def call(x: Tensor) -> Any:
        usual, context().function_call_options = context().function_call_options, unoptimized
        try:
            return graph(x)
        finally:
            context().function_call_options = usual

    return call


def is_concrete(x: Tensor) -> bool:
    """Whether a tensor has a value now, as it does not while a function is traced."""
    if keras.backend.backend() == "jax":
        import jax

        return not isinstance(x, jax.core.Tracer)
    import tensorflow as tf

    return bool(tf.executing_eagerly())


def is_compiled(x: Tensor) -> bool:
    """Whether a tensor is being traced for XLA."""
    if keras.backend.backend() == "jax":
        return not is_concrete(x)
    import tensorflow as tf

    return tf.__internal__.get_enclosing_xla_context() is not None


def input_gradients(function: Callable[[Tensor], Tensor], x: Tensor, directions: Tensor) -> Tensor:
    """Returns the gradient of `sum(function(x) * directions)` at `x`."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.grad(lambda x: keras.ops.sum(function(x) * directions))(x)
    import tensorflow as tf

    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x, tf.cast(directions, y.dtype))


@contextlib.contextmanager
def float32() -> Iterator[None]:
    """Makes new layers, and a GPU's products, float32. Ridge solutions need the digits."""
    with contextlib.ExitStack() as stack:
        stack.callback(keras.config.set_dtype_policy, keras.config.dtype_policy())
        keras.config.set_dtype_policy("float32")
        if keras.backend.backend() == "jax":
            import jax

            stack.enter_context(jax.default_matmul_precision("highest"))
        else:
            import tensorflow as tf

            config = tf.config.experimental
            was_enabled = config.tensor_float_32_execution_enabled()
            stack.callback(config.enable_tensor_float_32_execution, was_enabled)
            config.enable_tensor_float_32_execution(False)
        yield


def bfloat16_parts(x: Tensor, count: int) -> list[Tensor]:
    """Returns float32 terms that sum to `x`, all but the last exact in bfloat16. TensorFlow only.

    The bits are masked, because a compiler may drop a cast to bfloat16 and back.
    """
    import tensorflow as tf

    parts = []
    for _ in range(count - 1):
        parts.append(
            tf.bitcast(tf.bitwise.bitwise_and(tf.bitcast(x, tf.int32), -65536), tf.float32)
        )
        x = x - parts[-1]
    return [*parts, x]


def full_precision() -> str:
    """The dtype of a model's first and last layers: never half, which raw units would overflow."""
    return "float64" if keras.config.dtype_policy().compute_dtype == "float64" else "float32"


@contextlib.contextmanager
def no_half_weights() -> Iterator[None]:
    """Makes float32 the default for new weights, if a half type is. Adam fails in those."""
    config = keras.config
    with contextlib.ExitStack() as stack:
        if config.dtype_policy().variable_dtype in _HALF:
            stack.callback(config.set_dtype_policy, config.dtype_policy())
            config.set_dtype_policy("float32")
        if config.floatx() in _HALF:
            stack.callback(config.set_floatx, config.floatx())
            config.set_floatx("float32")
        yield
