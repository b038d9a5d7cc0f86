"""Convolution-like Keras networks for any geometry on the features.

Importing this package registers its layers, so that Keras's `load_model` opens its models.
"""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from keras_geo import layers
from keras_geo._versions import check_versions as _check_versions
from keras_geo.estimators import GeoClassifier, GeoRegressor, UnfamiliarRowsWarning
from keras_geo.evaluate import Comparison, Explanation, activations, compare, explain, weights
from keras_geo.files import Dataset, read_data, read_geometry, stream_data
from keras_geo.geometry import (
    Channels,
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
    as_geometry,
)
from keras_geo.learn import Mapper, discover, from_mapper, from_neighbors
from keras_geo.networks import build_model
from keras_geo.saving import export, load, save

__all__ = [
    "Channels",
    "Circle",
    "Comparison",
    "Dataset",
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
    "UnfamiliarRowsWarning",
    "Wiring",
    "activations",
    "as_geometry",
    "build_model",
    "compare",
    "discover",
    "explain",
    "export",
    "from_mapper",
    "from_neighbors",
    "layers",
    "load",
    "plot",
    "read_data",
    "read_geometry",
    "save",
    "stream_data",
    "weights",
]

_check_versions()


def __getattr__(name: str) -> _ModuleType:
    """Imports `plot`, and with it Matplotlib, when it is first used."""
    if name != "plot":
        raise AttributeError(f"module 'keras_geo' has no attribute {name!r}")
    return _import_module("keras_geo.plot")
