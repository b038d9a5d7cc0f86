"""Geometries and wirings, in NumPy and SciPy alone."""

from keras_geo.geometry._arranged import Arranged
from keras_geo.geometry._base import Geometry, Sum, learned_with, summands
from keras_geo.geometry._channels import Channels
from keras_geo.geometry._coarsening import pair_nodes
from keras_geo.geometry._cover import Cover, shared_features
from keras_geo.geometry._description import as_geometry
from keras_geo.geometry._graph import Graph
from keras_geo.geometry._groups import UNGROUPED, Groups
from keras_geo.geometry._klein import KleinBottle, filter_bank
from keras_geo.geometry._lattices import Circle, Grid, Line, shift_wiring
from keras_geo.geometry._layout import Layout
from keras_geo.geometry._metric import Mesh, MetricSpace, Points, Spatial, Sphere
from keras_geo.geometry._parts import Part, blocks_of, with_channels_last
from keras_geo.geometry._regions import compose, first_region, patches, regions
from keras_geo.geometry._saving import geometry_from_config, geometry_to_config, is_storable
from keras_geo.geometry._search import Neighborhood, Pairs
from keras_geo.geometry._storage import fingerprint, wiring_from_config, wiring_to_config
from keras_geo.geometry._uneven import UnevenLine
from keras_geo.geometry._wiring import ProductWiring, Wiring, strided

__all__ = [
    "UNGROUPED",
    "Arranged",
    "Channels",
    "Circle",
    "Cover",
    "Geometry",
    "Graph",
    "Grid",
    "Groups",
    "KleinBottle",
    "Layout",
    "Line",
    "Mesh",
    "MetricSpace",
    "Neighborhood",
    "Pairs",
    "Part",
    "Points",
    "ProductWiring",
    "Spatial",
    "Sphere",
    "Sum",
    "UnevenLine",
    "Wiring",
    "as_geometry",
    "blocks_of",
    "compose",
    "filter_bank",
    "fingerprint",
    "first_region",
    "geometry_from_config",
    "geometry_to_config",
    "is_storable",
    "learned_with",
    "pair_nodes",
    "patches",
    "regions",
    "shared_features",
    "shift_wiring",
    "strided",
    "summands",
    "wiring_from_config",
    "wiring_to_config",
    "with_channels_last",
]
