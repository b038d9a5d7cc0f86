"""Linear heads that held-out rows choose, blend and calibrate, for networks and estimators."""

from keras_geo.linear._blend import blend
from keras_geo.linear._blocks import join_blocks
from keras_geo.linear._search import FEW_ROWS, Candidate, LinearSearch, Nodes, Path, steerable
from keras_geo.linear._targets import Labels, Quantities, Targets

__all__ = [
    "FEW_ROWS",
    "Candidate",
    "Labels",
    "LinearSearch",
    "Nodes",
    "Path",
    "Quantities",
    "Targets",
    "blend",
    "join_blocks",
    "steerable",
]
