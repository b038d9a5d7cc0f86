"""What several test files need: geometries, gradients on any backend, and new processes."""

import os
import subprocess
import sys

import keras
import networkx
import numpy as np
import pytest
from hypothesis import strategies as st
from keras import ops

import keras_geo as kg

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
needs_tensorflow = pytest.mark.skipif(not ON_TENSORFLOW, reason="needs the TensorFlow backend")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def built(*args, **options):
    """`build_model` with a random head. A new model's is zero, and so hides every other layer."""
    model = kg.build_model(*args, **options)
    for weight in model.trainable_weights:
        if len(weight.shape) > 1 and not np.any(weight.numpy()):
            weight.assign(normal(*weight.shape) / np.prod(weight.shape[:-1]) ** 0.5 / 4)
    return model


def dense(wiring):
    return wiring.to_scipy().toarray()


def star(nodes):
    return kg.Graph(networkx.star_graph(nodes - 1))


def cloud(nodes, **options):
    return kg.Points(normal(nodes, 2), **options)


def pathways():
    genes = {f"g{i}": [f"p{j}" for j in range(2 * i, 2 * i + 3)] for i in range(6)}
    sets = {"a": ["g0", "g1", "g2"], "b": ["g2", "g3"], "c": ["g4"]}
    return kg.Groups(genes, sets, feature_names=[f"p{j}" for j in range(15)])


def grouped_columns(rows, groups, size, *, seed=0):
    """A table of independent groups of strongly correlated columns."""
    signals = np.repeat(normal(rows, groups, seed=seed), size, axis=1)
    return signals + 0.2 * normal(rows, groups * size, seed=seed + 1)


@st.composite
def masks(draw, max_size=24):
    """Masks with at least one edge. Empty rows, empty columns and hubs all occur."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    shape = (draw(st.integers(1, max_size)), draw(st.integers(1, max_size)))
    mask = rng.random(shape) < draw(st.sampled_from([0.05, 0.2, 0.7]))
    mask[rng.integers(shape[0]), rng.integers(shape[1])] = True
    mask[:, 0] |= draw(st.booleans())
    return mask


def value_and_gradients(function, *arrays, xla=False):
    """Returns `function(*arrays)`, then the gradients of a fixed random weighting of it."""

    def loss(*tensors):
        y = function(*tensors)
        return ops.sum(y * normal(*y.shape, seed=9)), y

    tensors = [ops.convert_to_tensor(array) for array in arrays]
    if ON_TENSORFLOW:
        import tensorflow as tf

        def run():
            with tf.GradientTape() as tape:
                tape.watch(tensors)
                total, y = loss(*tensors)
            return y, [tf.convert_to_tensor(g) for g in tape.gradient(total, tensors)]

        y, gradients = tf.function(run, jit_compile=True, autograph=False)() if xla else run()
    else:
        import jax

        run = jax.jit(jax.grad(loss, tuple(range(len(arrays))), has_aux=True))
        with jax.default_matmul_precision("highest"):
            gradients, y = run(*tensors)
    return [np.asarray(tensor) for tensor in (y, *gradients)]


def assert_all_close(actual, expected, tolerance=1e-4):
    for a, b in zip(actual, expected, strict=True):
        assert np.shape(a) == np.shape(b)
        np.testing.assert_allclose(a, b, atol=tolerance, rtol=tolerance)


def run_python(code, *arguments, cwd=None, **environment):
    """Runs `code` in a new process, which must succeed, and returns what it printed."""
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout
