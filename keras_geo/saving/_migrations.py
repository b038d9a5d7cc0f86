"""The steps from each format version to the next. Layers, wirings and arrays have needed none."""

from keras_geo._formats import Config, Migrations


def _archive_from_1(config: Config) -> Config:
    """Format 2 counts the targets that a geometry saw, and gives a classifier a decision rule."""
    config = {**config, "geometry": _geometry_from_1(config["geometry"])}
    if config.get("classes"):
        config["decision_weights"] = [[1.0] * len(values) for _, values in config["classes"]]
    return config


def _geometry_from_1(config: Config) -> Config:
    # Of the geometries that were given targets, only Mapper's can have read them.
    saw = bool(config["saw_target"])
    config = {**config, "target_use": [int(saw), saw and config["kind"] == "cover"]}
    if "factors" in config:
        config["factors"] = list(map(_geometry_from_1, config["factors"]))
    if "lattice" in config:
        config["lattice"] = _geometry_from_1(config["lattice"])
    return config


ARCHIVE: Migrations = {1: _archive_from_1}
"""For a `.kgeo` file."""
RECORD: Migrations = {}
"""For the record in a folder from `keras-geo fit`."""
