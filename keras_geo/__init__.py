"""Convolution-like Keras networks for any geometry on the features."""

from keras_geo.geometry import Circle, Geometry, Graph, Grid, Line, Wiring

__all__ = ["Circle", "Geometry", "Graph", "Grid", "Line", "Wiring"]
