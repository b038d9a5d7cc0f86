"""Files: tables and geometries as users save them, and keras_geo's own format."""

from keras_geo.files._archive import load, save
from keras_geo.files._dataset import Dataset, read_data
from keras_geo.files._geometries import read_geometry
from keras_geo.files._streaming import stream_data

__all__ = ["Dataset", "load", "read_data", "read_geometry", "save", "stream_data"]
