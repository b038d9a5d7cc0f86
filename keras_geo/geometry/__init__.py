"""Geometries and wirings, in NumPy and SciPy alone."""

from keras_geo.geometry._base import Geometry
from keras_geo.geometry._description import as_geometry
from keras_geo.geometry._graph import Graph
from keras_geo.geometry._lattices import Circle, Grid, Line
from keras_geo.geometry._wiring import Wiring

__all__ = ["Circle", "Geometry", "Graph", "Grid", "Line", "Wiring", "as_geometry"]
