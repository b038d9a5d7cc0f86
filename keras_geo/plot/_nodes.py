"""The nodes of an explanation, placed and joined for drawing."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keras_geo.evaluate import Explanation
from keras_geo.geometry import Geometry, Wiring, regions
from keras_geo.plot._positions import lay_out, positions

_MAX_NODES = 300


class NodeGraph(NamedTuple):
    """The most important nodes: their rows of `Explanation.nodes`, their places and their edges."""

    table: pd.DataFrame
    places: NDArray[np.float64]
    links: Wiring


def node_graph(explanation: Explanation) -> NodeGraph:
    table, geometry = explanation.nodes.head(_MAX_NODES), explanation.geometry
    geometry = geometry.ordered()[1]
    spots = positions(geometry) if _has_places(geometry) else None
    numbers, level = table["number"].to_numpy(), geometry
    for region in regions(geometry):
        if region.shape[1] == len(explanation.nodes):
            break
        level = level.coarsen()[0]
    adjacency = level.neighbors().to_scipy()[numbers][:, numbers]
    if spots is not None:
        merge = region.to_scipy()[:, numbers]
        places = merge.T @ spots / merge.sum(axis=0)[:, None]
    else:
        places = lay_out(adjacency)
    return NodeGraph(table, places, Wiring.from_mask(adjacency))


def _has_places(geometry: Geometry) -> bool:
    return all(factor.is_lattice or factor.coords is not None for factor in geometry.factors)
