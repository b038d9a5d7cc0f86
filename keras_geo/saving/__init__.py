"""Stored files, their migrations, and exports."""

from keras_geo.saving._archive import load, save
from keras_geo.saving._export import export
from keras_geo.saving._folder import REPORT, read_version, reserved, write_version
from keras_geo.saving._loaded import LoadedVersion, latest_export

__all__ = [
    "REPORT",
    "LoadedVersion",
    "export",
    "latest_export",
    "load",
    "read_version",
    "reserved",
    "save",
    "write_version",
]
