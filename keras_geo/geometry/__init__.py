"""Geometries and wirings, in NumPy and SciPy alone."""

from keras_geo.geometry._base import Geometry
from keras_geo.geometry._description import as_geometry
from keras_geo.geometry._graph import Graph
from keras_geo.geometry._groups import Groups
from keras_geo.geometry._klein import KleinBottle
from keras_geo.geometry._lattices import Circle, Grid, Line
from keras_geo.geometry._metric import Mesh, MetricSpace, Points, Sphere
from keras_geo.geometry._wiring import Wiring

__all__ = [
    "Circle",
    "Geometry",
    "Graph",
    "Grid",
    "Groups",
    "KleinBottle",
    "Line",
    "Mesh",
    "MetricSpace",
    "Points",
    "Sphere",
    "Wiring",
    "as_geometry",
]
