"""`GeoClassifier` and `GeoRegressor`: fixed layers with ridge heads, blended in one Keras model."""

from keras_geo.estimators._choice import is_learned
from keras_geo.estimators._estimators import GeoClassifier, GeoRegressor, per_target

__all__ = ["GeoClassifier", "GeoRegressor", "is_learned", "per_target"]
