"""Readers of tables and geometries, as users save them."""

from keras_geo.files._dataset import Dataset, read_data
from keras_geo.files._geometries import read_geometry
from keras_geo.files._streaming import stream_data

__all__ = ["Dataset", "read_data", "read_geometry", "stream_data"]
