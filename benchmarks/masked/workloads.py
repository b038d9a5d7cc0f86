"""The shapes that the masked layer is timed on."""

from collections.abc import Callable
from typing import NamedTuple

import networkx
import numpy as np
from sklearn.neighbors import kneighbors_graph

import keras_geo as kg

DEPTH = 3


class Workload(NamedTuple):
    make_geometry: Callable[[], kg.Geometry]
    channels: int
    batch: int


def nearest(nodes, neighbors, dimensions=2):
    """Random points, in random order, each joined to its nearest (itself counted)."""
    points = np.random.default_rng(0).random((nodes, dimensions))
    return kg.Graph(kneighbors_graph(points, neighbors, include_self=True))


def hubs(nodes):
    """A scale-free graph, whose first node is joined to a fifth of all the others."""
    graph = networkx.barabasi_albert_graph(nodes, 3, seed=0)
    graph.add_edges_from((0, node) for node in range(5, nodes, 5))
    return kg.Graph(networkx.to_scipy_sparse_array(graph))


CORE = {
    "line 10,000": Workload(lambda: kg.Line(10_000), 1, 128),
    "grid 28 x 28": Workload(lambda: kg.Grid(28, 28), 8, 128),
    "12-NN 5,000": Workload(lambda: nearest(5_000, 12), 4, 64),
    "8-NN 400": Workload(lambda: nearest(400, 8), 4, 32),
}
WORKLOADS = {
    **CORE,
    "hubs 2,000": Workload(lambda: hubs(2_000), 4, 32),
    "circle 2,000, radius 3": Workload(lambda: kg.Circle(2_000, radius=3), 2, 512),
    "grid 12 x 12 x 12": Workload(lambda: kg.Grid(12, 12, 12), 2, 32),
    "10-NN 8,000 in 10-D": Workload(lambda: nearest(8_000, 10, 10), 1, 64),
    "grid 20 x 20": Workload(lambda: kg.Grid(20, 20), 16, 16),
    "6-NN 300": Workload(lambda: nearest(300, 6), 32, 64),
    "8-NN 3,000": Workload(lambda: nearest(3_000, 8), 8, 1),
    "cylinder 30 x 50": Workload(lambda: kg.Grid(30, 50, periodic=(True, False)), 3, 48),
    "7-NN 1,500 in 3-D": Workload(lambda: nearest(1_500, 7, 3), 12, 96),
    "line 25,000, radius 2": Workload(lambda: kg.Line(25_000, radius=2), 2, 24),
}


def our_model(geometry, channels):
    """Exactly `DEPTH` masked layers and a Dense head, with the default compile options."""
    return kg.build_model(
        geometry,
        DEPTH,
        input_channels=channels,
        channels=channels,
        pooling=None,
        head="flatten",
        linear_path=False,
        share_weights=False,
        seed=0,
    )
