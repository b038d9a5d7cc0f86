"""The questions that one asks of a model: how good it is, and what it relies on."""

from keras_geo.evaluate._comparison import Comparison, compare
from keras_geo.evaluate._explanation import Explanation, explain

__all__ = ["Comparison", "Explanation", "compare", "explain"]
