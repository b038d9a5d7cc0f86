"""The questions that one asks of a model: how good it is, and what it relies on."""

from keras_geo.evaluate._comparison import Comparison, compare
from keras_geo.evaluate._explanation import Explanation, explain
from keras_geo.evaluate._inspection import activations, node_names, weights
from keras_geo.evaluate._parts import channel_axis, is_ranked
from keras_geo.evaluate._score import Score, score
from keras_geo.evaluate._subject import Subject

__all__ = [
    "Comparison",
    "Explanation",
    "Score",
    "Subject",
    "activations",
    "channel_axis",
    "compare",
    "explain",
    "is_ranked",
    "node_names",
    "score",
    "weights",
]
