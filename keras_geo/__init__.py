"""Convolution-like Keras networks for any geometry on the features.

Importing this package registers its layers, so that Keras's `load_model` opens its models.
"""

from keras_geo import layers
from keras_geo._versions import check_versions as _check_versions
from keras_geo.evaluate import (
    Comparison,
    Explanation,
    GeoClassifier,
    GeoRegressor,
    compare,
    explain,
)
from keras_geo.geometry import (
    Circle,
    Geometry,
    Graph,
    Grid,
    Groups,
    KleinBottle,
    Line,
    Mesh,
    MetricSpace,
    Points,
    Sphere,
    Wiring,
)
from keras_geo.learn import Mapper, discover, from_mapper, from_neighbors
from keras_geo.models import build_model, export

__all__ = [
    "Circle",
    "Comparison",
    "Explanation",
    "GeoClassifier",
    "GeoRegressor",
    "Geometry",
    "Graph",
    "Grid",
    "Groups",
    "KleinBottle",
    "Line",
    "Mapper",
    "Mesh",
    "MetricSpace",
    "Points",
    "Sphere",
    "Wiring",
    "build_model",
    "compare",
    "discover",
    "explain",
    "export",
    "from_mapper",
    "from_neighbors",
    "layers",
]

_check_versions()
