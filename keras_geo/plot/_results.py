"""Pictures of what an estimator learned, and of how it compares."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from keras_geo._checks import check_choice
from keras_geo.evaluate import Comparison, Explanation
from keras_geo.geometry import Circle, Geometry
from keras_geo.plot._canvas import (
    ACCENT,
    FAINT,
    INK,
    SCALE,
    Picture,
    draw_graph,
    literal,
    new_picture,
)
from keras_geo.plot._nodes import node_graph
from keras_geo.plot._positions import positions

_LEADERS = 15


def importance(explanation: Explanation) -> Picture:
    """Draws importance on the geometry: along a line, over an image, or at points on a map.

    Each factor of a product gets a panel. Where the features have no places, as on a gene
    network, it draws the leading features as bars.
    """
    geometry, values = explanation.geometry, explanation.on_geometry
    factors = geometry.factors
    if geometry.is_lattice and len(factors) == 2:
        picture, (axes,) = new_picture(1, 5.6, 4.6)
        picture.colorbar(
            axes.imshow(values.reshape(geometry.shape), SCALE, vmin=0), label="importance"
        )
        return picture
    placed = [axis for axis, f in enumerate(factors) if f.is_lattice or f.coords is not None]
    if not placed:
        return _bars(explanation)
    picture, panels = new_picture(len(placed), 3.5 + 3.5 * len(placed), 3.8)
    for axes, axis in zip(panels, placed, strict=True):
        own = np.moveaxis(values.reshape([f.input_shape[0] for f in factors]), axis, 0)
        _draw_factor(axes, factors[axis], own.reshape(len(own), -1).sum(axis=1))
    return picture


def nodes(explanation: Explanation, color: str = "importance") -> Picture:
    """Draws the graph of the nodes, such as Mapper's: at most the 300 most important.

    A dot's area grows with its members.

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
    shown = f"The {len(table)} most important of " if len(table) < len(explanation.nodes) else ""
    axes.set_title(f"{shown}{len(explanation.nodes):,} nodes", fontsize=10)
    return picture


def comparison(result: Comparison) -> Picture:
    """Draws each model's error, and its paired difference from keras_geo's, with 95% intervals."""
    table = result.table.iloc[::-1]
    # A guess that is far worse than every model would squeeze them together.
    if len(table) > 2 and table["low"].iloc[0] > 2 * table["high"].iloc[1:].max():
        table = table.iloc[1:]
    picture, (left, right) = new_picture(2, 9, 1.4 + 0.32 * len(table))
    colours = [ACCENT if name == "keras_geo" else INK for name in table.index]
    right.axvline(0, color=FAINT, linewidth=1)
    for axes, columns in ((left, table.columns[:3]), (right, table.columns[3:])):
        value, low, high = table[columns].to_numpy().T
        axes.hlines(range(len(table)), low, high, colours)
        axes.scatter(value, range(len(table)), c=colours, zorder=2)
        axes.set_yticks(range(len(table)), table.index if axes is left else [""] * len(table))
        axes.set_ylim(-0.6, len(table) - 0.4)
    left.set_xlabel(result.metric)
    right.set_xlabel("above keras_geo by (right of 0: keras_geo is better)")
    if result.verdict:
        picture.suptitle(f"Does the geometry help? Verdict: {result.verdict}")
    return picture


def training(estimator: Any) -> Picture:
    """Draws the held-out loss of an estimator's leading paths at each penalty that was tried.

    Heads are solved exactly, so the penalty stands where a network's epochs would: less of it
    fits the training rows more closely. A dot marks the choice. For `paths="network"`, it draws
    the training loss by epoch.
    """
    check_is_fitted(estimator)
    picture, (axes,) = new_picture(1, 9, 3.8)
    paths = estimator.paths_
    if estimator.paths == "network":
        axes.plot(*np.transpose(paths["curve"][0]), color=INK)
        axes.set(xlabel="epoch", ylabel="training loss", ylim=(0, None))
        return picture
    for path in paths[paths["share"] > 0].head(6).itertuples():
        penalties, losses = np.reshape(path.curve, (-1, 2)).T
        (line,) = axes.plot(penalties, losses, label=f"{path.share:.0%}  {path.path}")
        axes.plot(path.penalty, path.loss, "o", color=line.get_color())
    axes.set(xscale="log", xlabel="penalty", ylabel="held-out loss (guessing is 1)")
    axes.set_ylim(bottom=0)
    axes.invert_xaxis()
    picture.legend(title="share of the model", loc="outside right upper", frameon=False, fontsize=8)
    return picture


def _draw_factor(axes: Any, factor: Geometry, values: NDArray) -> None:
    places = positions(factor)
    if isinstance(factor, Circle) or not places[:, 1].any():
        along = np.arange(len(values)) if isinstance(factor, Circle) else places[:, 0]
        order = np.argsort(along)
        axes.fill_between(along[order], values[order], color=INK, linewidth=0.6, step="mid")
        axes.set(xlabel="feature" if factor.coords is None else "position", ylabel="importance")
        axes.set_ylim(bottom=0)
    else:
        size = np.clip(12_000 / len(values), 2, 160)
        dots = draw_graph(axes, places, factor.neighbors(), s=size, c=values, cmap=SCALE, vmin=0)
        axes.figure.colorbar(dots, label="importance", shrink=0.8)


def _bars(explanation: Explanation) -> Picture:
    leaders = explanation.features["importance"].head(_LEADERS).iloc[::-1]
    picture, (axes,) = new_picture(1, 7, 1 + 0.25 * len(leaders))
    axes.barh(
        range(len(leaders)), leaders, color=INK, tick_label=[literal(n, 30) for n in leaders.index]
    )
    axes.set_xlabel("importance")
    return picture
