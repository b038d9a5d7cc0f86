"""Pictures of geometries and results, as Matplotlib figures, and a report as one HTML page.

A figure shows itself in a notebook, and `savefig` writes it to a file. pyplot is not involved.
"""

from keras_geo.plot._geometries import geometry, levels
from keras_geo.plot._network import network
from keras_geo.plot._report import report
from keras_geo.plot._results import comparison, importance, nodes, training

__all__ = [
    "comparison",
    "geometry",
    "importance",
    "levels",
    "network",
    "nodes",
    "report",
    "training",
]
