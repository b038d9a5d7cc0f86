"""Geometries learned from the columns of a table."""

from keras_geo.learn._mapper import Mapper, from_mapper

__all__ = ["Mapper", "from_mapper"]
