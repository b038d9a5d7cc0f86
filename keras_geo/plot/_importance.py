"""What a model relies on, drawn over the mean spectrum, series, image or map."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Patch
from numpy.typing import NDArray

from keras_geo.evaluate import Explanation, channel_axis
from keras_geo.geometry import Geometry
from keras_geo.plot._canvas import (
    ACCENT,
    FAINT,
    INK,
    MAX_SHAPES,
    SCALE,
    Picture,
    draw_graph,
    draw_label,
    literal,
    new_picture,
)
from keras_geo.plot._positions import positions

_LEADERS, _NAMED_POINTS, _CLASS_IMAGES, _IMAGES_PER_ROW = 15, 3, 11, 6
_MEAN = "#1c2630"


def importance(explanation: Explanation, output: Any = None) -> Picture:
    """Draws importance over the mean row: along a line, over an image, or at points on a map.

    Red marks where higher values raise the output, and blue where they lower it. Grey is the
    rest of the importance, whose direction differs between rows. Each factor of a product gets a
    panel, and so do channels. Where features have no places, the leading ones are drawn as bars.

    Args:
        explanation: From `explain`.
        output: The class or target whose signs are drawn. By default it is the second of two
            classes, or the first target. Of more classes, an image shows up to 11.
    """
    output, geometry = explanation.choose_output(output), explanation.geometry
    factors, channels = geometry.factors, explanation.channels
    shape = geometry.shape if geometry.is_lattice else [math.prod(f.input_shape) for f in factors]
    axis_of_channels = channel_axis(geometry)
    if geometry.is_lattice and len(factors) == 2 and axis_of_channels is None:
        return _images(explanation, output)
    placed = [
        axis
        for axis, factor in enumerate(factors)
        if factor.coords is not None or (factor.is_ordered and axis != axis_of_channels)
    ]
    tables = [] if channels is None or axis_of_channels in placed else [channels]
    tables = tables if placed else [explanation.features, *tables]
    count = len(placed) + len(tables)
    picture, panels = new_picture(count, min(6 + 2.5 * count, 12), 4)
    sizes, mean = (explanation.placed(name).reshape(shape) for name in ("importance", None))
    effects = 0 * sizes if output is None else explanation.placed(output).reshape(shape)
    for axes, axis in zip(panels, placed, strict=False):
        own, signed, rows = (
            np.moveaxis(values, axis, 0).reshape(shape[axis], -1)
            for values in (sizes, effects, mean)
        )
        if _is_line(factors[axis]):
            parts = [np.maximum(sign * signed, 0).sum(axis=1) for sign in (1, -1)]
            label = "mean of the leading channel" if len(factors) > 1 else "mean"
            _draw_line(
                axes, factors[axis], own.sum(axis=1), parts, rows[:, own.sum(0).argmax()], label
            )
        else:
            _draw_map(axes, factors[axis], own.sum(axis=1))
    for axes, table in zip(panels[len(placed) :], tables, strict=True):
        _draw_bars(axes, table.head(_LEADERS), explanation.outputs, output)
    if output is not None and (tables or any(_is_line(factors[axis]) for axis in placed)):
        name = describe_output(explanation, output)
        names = [f"higher values {verb} {literal(name, 24)}" for verb in ("raise", "lower")]
        marks = [Patch(color=colour) for colour in (ACCENT, INK, FAINT)]
        options = {"loc": "outside upper center", "ncols": 3, "frameon": False, "fontsize": 9}
        picture.legend(marks, [*names, "depends on the row"], **options)
    return picture


def describe_output(explanation: Explanation, output: Any) -> str:
    return "the prediction" if len(explanation.outputs) == 1 else str(output)


def _is_line(factor: Geometry) -> bool:
    return factor.is_ordered or factor.coords is None or not factor.coords[:, 1:].any()


def _draw_line(
    axes: Any, factor: Geometry, sizes: NDArray, parts: list[NDArray], mean: NDArray, label: str
) -> None:
    """`parts` are the positive and the negative effects, which are stacked."""
    along = np.arange(len(sizes)) if factor.coords is None else factor.coords[:, 0]
    order = np.argsort(along)
    style = {"linewidth": 0.3, "step": "mid", "rasterized": len(sizes) > MAX_SHAPES}
    layers = [(sizes, FAINT), (parts[0] + parts[1], INK), (parts[0], ACCENT)]
    for values, colour in layers if np.any(parts) else layers[:1]:
        axes.fill_between(along[order], values[order], color=colour, **style)
    axes.set(xlabel="position", ylabel="importance")
    axes.set_ylim(0, 1.5 * sizes.max() or 1)
    behind = axes.twinx()
    behind.plot(along[order], mean[order], color=_MEAN, linewidth=1, rasterized=style["rasterized"])
    behind.set_ylabel(f"{label} (line)")
    behind.spines["top"].set_visible(False)


def _draw_map(axes: Any, factor: Geometry, values: NDArray) -> None:
    size = np.clip(12_000 / len(values), 2, 160)
    places = positions(factor)
    dots = draw_graph(axes, places, factor.neighbors(), s=size, c=values, cmap=SCALE, vmin=0)
    axes.figure.colorbar(dots, label="importance", shrink=0.8)
    for node in np.argsort(-values)[:_NAMED_POINTS]:
        draw_label(axes, factor.feature_names[node] if factor.feature_names else node, places[node])


def _draw_bars(axes: Any, table: pd.DataFrame, outputs: list[Any], output: Any) -> None:
    table, rows = table.iloc[::-1], np.arange(len(table))
    bars = axes.barh(rows, table["importance"], color=FAINT, xerr=table.get("importance_sd"))
    if output is None:
        raised = [f"raises {literal(name, 20)}" for name in table[outputs].idxmax(axis=1)]
        axes.bar_label(bars, raised, padding=3, fontsize=8)
        axes.margins(x=0.25)
    else:
        axes.barh(rows, table[output].abs(), color=np.where(table[output] > 0, ACCENT, INK))
    axes.set_yticks(rows, [literal(name, 30) for name in table.index])
    label = "correlation with the outcome" if "contribution" in table else "importance"
    axes.set_xlabel(label + " (± SD over folds)" * ("importance_sd" in table))
    axes.set_xlim(left=0)


def _images(explanation: Explanation, output: Any) -> Picture:
    """The importance, then each output's effects, with the mean image's contours over them."""
    shape = explanation.geometry.shape
    outputs = explanation.outputs[:_CLASS_IMAGES] if output is None else [output]
    across = min(1 + len(outputs), _IMAGES_PER_ROW)
    down, side = math.ceil((1 + len(outputs)) / across), min(4, 10 / across)
    picture, panels = new_picture(across, side * across + 1, side * down + 0.8, down)
    mean = explanation.placed().reshape(shape)
    effects = [explanation.placed(name).reshape(shape) for name in outputs]
    reach = np.abs(effects).max() or 1
    sizes = panels[0].imshow(explanation.on_geometry.reshape(shape), "Purples", vmin=0)
    panels[0].set_title("importance", fontsize=10)
    for axes, name, own in zip(panels[1:], outputs, effects, strict=False):
        signed = axes.imshow(own, "RdBu_r", vmin=-reach, vmax=reach)
        axes.set_title(f"on {literal(describe_output(explanation, name), 16)}", fontsize=10)
    for number, axes in enumerate(panels):
        axes.set(xticks=[], yticks=[], visible=number <= len(outputs))
        axes.spines[:].set_visible(True)
        if min(shape) > 1 and np.ptp(mean):
            axes.contour(mean, 3, colors=_MEAN, linewidths=0.5, alpha=0.6)
    picture.colorbar(sizes, ax=panels, location="left", label="importance", shrink=0.7, pad=0.02)
    picture.colorbar(signed, ax=panels, label="effect of higher values", shrink=0.7, pad=0.02)
    picture.supxlabel("Contours show the mean image.", fontsize=9)
    return picture
