"""The nodes of an explanation, placed, joined and drawn."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from keras_geo._checks import check_choice
from keras_geo.evaluate import Explanation, is_ranked
from keras_geo.geometry import Geometry, Wiring, regions
from keras_geo.plot._canvas import (
    LABEL_LENGTH,
    SCALE,
    Picture,
    draw_graph,
    draw_label,
    literal,
    new_picture,
)
from keras_geo.plot._positions import lay_out, positions

_MAX_NODES, _MAX_LABELS = 300, 10
# A character's width and a line's height, as shares of the drawing's.
_CHARACTER, _LINE = 0.013, 0.05


class NodeGraph(NamedTuple):
    """The most important nodes: their rows of `Explanation.nodes`, their places and their edges."""

    table: pd.DataFrame
    places: NDArray[np.float64]
    links: Wiring


def nodes(explanation: Explanation, color: str = "importance") -> Picture:
    """Draws the graph of the nodes, such as Mapper's: at most the 300 most important.

    A dot's area grows with its members, and the leading nodes are named.

    Args:
        explanation: From `explain`.
        color: "importance"; "activation", the mean of a node's standardised members in the rows
            of the last class, or of high predictions; or "class", the one in which it is highest.
    """
    check_choice("color", color, ("importance", "activation", "class"))
    table, places, links = node_graph(explanation)
    activations = explanation.activations.loc[table.index]
    sizes = np.sqrt(table["members"].map(len).to_numpy())
    sizes = np.clip(9_000 / len(table), 40, 200) * np.clip(sizes / sizes.max(), 0.25, 1) * 2
    picture, (axes,) = new_picture(1, 7.5, 5.5)
    if color == "class":
        palette = colormaps["tab10" if activations.shape[1] <= 10 else "tab20"]
        shades = palette(np.arange(activations.shape[1]) % palette.N)
        draw_graph(axes, places, links, s=sizes, c=shades[activations.to_numpy().argmax(axis=1)])
        marks = [Line2D([], [], marker="o", ls="", color=shade) for shade in shades[:20]]
        names = [literal(name, 24) for name in activations.columns[:20]]
        picture.legend(marks, names, title="highest in", loc="outside right upper", frameon=False)
    elif color == "activation":
        values = activations.iloc[:, -1].to_numpy()
        reach = np.abs(values).max() or 1
        dots = draw_graph(
            axes, places, links, s=sizes, c=values, cmap="coolwarm", vmin=-reach, vmax=reach
        )
        picture.colorbar(dots, label=f"activation ({literal(activations.columns[-1])})", shrink=0.7)
    else:
        dots = draw_graph(axes, places, links, s=sizes, c=table["importance"], cmap=SCALE, vmin=0)
        picture.colorbar(dots, label="importance", shrink=0.7)
    for number in labelled(table, places):
        draw_label(axes, table.index[number], places[number])
    shown = f"The {len(table)} most important of " if len(table) < len(explanation.nodes) else ""
    axes.set_title(f"{shown}{len(explanation.nodes):,} nodes", fontsize=10)
    return picture


def labelled(table: pd.DataFrame, places: NDArray) -> list[int]:
    """Returns the leading nodes whose names do not cover each other."""
    x, y = (places / (np.max(np.ptp(places, axis=0) / (1, 0.75)) or 1)).T
    reach = [_CHARACTER / 2 * min(len(str(name)), LABEL_LENGTH) for name in table.index]
    kept: list[int] = []
    for own in range(min(len(table), 2 * _MAX_LABELS)):
        if all(
            abs(x[own] - x[k]) > reach[own] + reach[k] or abs(y[own] - y[k]) > _LINE for k in kept
        ):
            kept.append(own)
    return kept[:_MAX_LABELS]


def node_graph(explanation: Explanation) -> NodeGraph:
    table, geometry = explanation.nodes, explanation.geometry.ordered()[1]
    table = table[is_ranked(table) | (not is_ranked(table).any())].head(_MAX_NODES)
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
