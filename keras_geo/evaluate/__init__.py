"""Estimators for scikit-learn, and the questions that one asks of them."""

from keras_geo.evaluate._comparison import Comparison, compare
from keras_geo.evaluate._estimators import GeoClassifier, GeoRegressor
from keras_geo.evaluate._explanation import Explanation, explain

__all__ = ["Comparison", "Explanation", "GeoClassifier", "GeoRegressor", "compare", "explain"]
