"""Each contender as it is served: a SavedModel's signature, or for PyTorch a plain call."""

import importlib.util
import tempfile

import keras
import numpy as np

import keras_geo as kg
from benchmarks import timing

BATCHES = (1, 256)


def is_possible():
    return keras.backend.backend() == "tensorflow"


def runs(model, shape):
    """Returns a `run` function for each batch size."""
    import tensorflow as tf

    if not hasattr(model, "fit"):
        serve = importlib.import_module("benchmarks.masked.torch_peer").server(model)
        convert = np.asarray
    else:
        serve, convert = _signature(model, shape), tf.constant
    rng = np.random.default_rng(0)

    def run_on(rows):
        return lambda steps: sum(timing.seconds(serve, rows) for _ in range(steps))

    return {b: run_on(convert(rng.standard_normal((b, *shape), "float32"))) for b in BATCHES}


def _signature(model, shape):
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as folder:
        if isinstance(model, keras.Model):
            folder = kg.export(model, folder)
        else:
            holder = tf.Module()
            holder.weights = model.weights
            function = tf.function(lambda features: {"predictions": model(features)})
            spec = tf.TensorSpec((None, *shape), name="features")
            tf.saved_model.save(holder, folder, function.get_concrete_function(spec))
        saved = tf.saved_model.load(folder)
    return lambda rows: saved.signatures["serving_default"](features=rows)["predictions"].numpy()
