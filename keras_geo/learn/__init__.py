"""Geometries learned from the columns of a table."""

from keras_geo.learn._axes import find_axes
from keras_geo.learn._discovery import discover, find_lattice
from keras_geo.learn._mapper import Mapper, from_mapper
from keras_geo.learn._neighbors import from_neighbors

__all__ = ["Mapper", "discover", "find_axes", "find_lattice", "from_mapper", "from_neighbors"]
