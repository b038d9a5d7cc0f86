"""What an exported model takes and returns."""

from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from keras_geo.estimators import filling, per_target
from keras_geo.saving._serving import has_own_weights, replaced, serving_calls, splitting

Tensor = Any

_PROBABILITY_ACTIVATIONS = (keras.activations.softmax, keras.activations.sigmoid)


def build_archive(item: Any, coverage: float) -> tuple[Any, Any]:
    """Returns what is written for a model or an estimator, and the numeric function inside it."""
    import tensorflow as tf

    model, (classes, weights) = getattr(item, "model_", item), per_target(item)
    familiarity, conformal = getattr(item, "familiarity_", None), getattr(item, "conformal_", None)
    inputs: Any = getattr(model, "inputs", ())
    outputs = getattr(model, "outputs", ())
    if not isinstance(model, keras.Model) or len(inputs) != 1 or len(outputs) != 1:
        raise ValueError(
            f"`export` takes a Keras model with one input and one output, but this "
            f"{type(model).__name__} has {len(inputs)} and {len(outputs)}. Pass a model from "
            "`build_model`, a functional or Sequential model that starts with `keras.Input`, or "
            "a fitted GeoClassifier or GeoRegressor."
        )
    if conformal:
        conformal.limit(coverage)  # An error from inside a trace would come with its stack.
    key = "probabilities" if _ends_in_probabilities(model) else "predictions"
    equalizer = getattr(item, "equalizer_", None)
    shape = equalizer.shape if equalizer else inputs[0].shape[1:]
    spec = tf.TensorSpec((None, *shape), inputs[0].dtype, name="features")
    calls = serving_calls(model, split_all=isinstance(item, BaseEstimator))

    def numeric(features: Tensor) -> dict[str, Tensor]:
        features = equalizer(features) if equalizer else features
        with replaced(calls):
            if not familiarity:
                values = keras.tree.flatten(model(features, training=False))[0]
                return {key: _blanked(values, features)}
            values, filled = filling(model)(features)
        raw = tf.reshape(features, (-1, filled.shape[1]))
        scores = splitting(familiarity.score, True)(filled, raw, keras.ops)
        return {key: _blanked(values, features), "unfamiliarity": scores}

    # Saving would trace a `tf.function` again. Only layers of a user's own can need AutoGraph.
    graph = tf.function(numeric, autograph=not familiarity).get_concrete_function(spec)
    graph.calls = calls  # A graph does not keep their variables alive.

    def serve(features: Tensor) -> dict[str, Tensor]:
        # Servers do not hold a request to the signature's shape.
        found = graph(tf.ensure_shape(features, spec.shape))
        values = found[key]
        if classes:
            found.update(_labels(values, classes, weights))
        if conformal and classes:
            is_class = _padded([[True] * len(names) for names in classes], False)
            found["sets"] = conformal.sets(values, coverage) & is_class
        elif conformal:
            found["intervals"] = conformal.intervals(values, coverage)
        return found

    archive = keras.export.ExportArchive()
    # Tracking finds lookup tables.
    for layer in calls:
        if not has_own_weights(layer):
            archive.track(layer)
    archive.add_endpoint("serve", serve, input_signature=[spec])
    return archive, graph


def _blanked(values: Tensor, features: Tensor) -> Tensor:
    """Gives NaN to a row with no values, or with an infinity, which a ReLU or a bound can hide."""
    import tensorflow as tf

    if not (features.dtype.is_floating and values.dtype.is_floating):
        return values
    axes = list(range(1, len(features.shape)))
    is_infinite = tf.reduce_any(tf.math.is_inf(features), axes)
    is_empty = tf.reduce_all(tf.math.is_nan(features), axes)
    is_blank = tf.reshape(is_infinite | is_empty, [-1] + [1] * (len(values.shape) - 1))
    return tf.where(is_blank, tf.constant(np.nan, values.dtype), values)


def _labels(values: Tensor, classes: list[NDArray], weights: list[NDArray]) -> dict[str, Tensor]:
    """Returns the names of the probabilities, and each row's predicted class."""
    import tensorflow as tf

    texts = _padded([[str(name) for name in names] for names in classes], "")
    texts = tf.broadcast_to(texts, tf.shape(values))
    best = tf.argmax(values * _padded(weights, 0).astype(np.float32), -1)
    labels = tf.gather(texts, best, batch_dims=len(values.shape) - 1)
    labels = tf.where(tf.reduce_all(tf.math.is_finite(values), -1), labels, "")
    return {"classes": texts, "labels": labels}


def _padded(rows: list[Any], blank: Any) -> NDArray:
    """Returns the one row, or the rows of several targets padded to one length."""
    width = max(map(len, rows))
    table = np.array([[*row, *[blank] * (width - len(row))] for row in rows])
    return table if len(rows) > 1 else table[0]


def _ends_in_probabilities(layer: keras.Layer) -> bool:
    if isinstance(layer, keras.Model):
        return _ends_in_probabilities(layer.layers[-1])
    activation = getattr(layer, "activation", None)
    return isinstance(layer, keras.layers.Softmax) or activation in _PROBABILITY_ACTIVATIONS
