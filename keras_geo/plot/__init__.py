"""Pictures of geometries and results, as Matplotlib figures, and a report as one HTML page.

A figure shows itself in a notebook, and `savefig` writes it to a file. pyplot is not involved.
"""

from keras_geo.plot._geometries import geometry, levels
from keras_geo.plot._importance import importance
from keras_geo.plot._network import network
from keras_geo.plot._nodes import nodes
from keras_geo.plot._report import report
from keras_geo.plot._results import comparison, training
from keras_geo.plot._scores import score

__all__ = [
    "comparison",
    "geometry",
    "importance",
    "levels",
    "network",
    "nodes",
    "report",
    "score",
    "training",
]
