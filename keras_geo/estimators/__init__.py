"""`GeoClassifier` and `GeoRegressor`: fixed layers with ridge heads, blended in one Keras model."""

from keras_geo.estimators._choice import is_learned
from keras_geo.estimators._conformal import Conformal
from keras_geo.estimators._estimators import GeoClassifier, GeoRegressor, assess, per_target
from keras_geo.estimators._familiarity import Familiarity, UnfamiliarRowsWarning
from keras_geo.estimators._lengths import Equalizer
from keras_geo.estimators._running import filling

__all__ = [
    "Conformal",
    "Equalizer",
    "Familiarity",
    "GeoClassifier",
    "GeoRegressor",
    "UnfamiliarRowsWarning",
    "assess",
    "filling",
    "is_learned",
    "per_target",
]
