"""What a model relies on, drawn over the mean spectrum, series, image or map."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Patch
from numpy.typing import NDArray

from keras_geo.evaluate import Explanation, channel_axis
from keras_geo.geometry import Geometry, summands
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
_PANELS_PER_ROW = 3
_MEAN = "#1c2630"


def importance(explanation: Explanation, output: Any = None) -> Picture:
    """Draws importance over the mean row: along a line, over an image, or at points on a map.

    Red marks where higher values raise the output, and blue where they lower it. Grey is the
    rest of the importance, whose direction differs between rows. Each block and factor gets a
    panel, and so do channels. Where features have no places, the leading ones are drawn as bars.

    Args:
        explanation: From `explain`.
        output: The class or target whose signs are drawn. By default it is the second of two
            classes, or the first target. Of more classes, an image shows up to 11.
    """
    output, geometry = explanation.choose_output(output), explanation.geometry
    if geometry.is_lattice and len(geometry.factors) == 2 and channel_axis(geometry) is None:
        return _images(explanation, output)
    drawings = list(_drawings(explanation, output))
    across = min(len(drawings), _PANELS_PER_ROW)
    down = math.ceil(len(drawings) / across)
    picture, panels = new_picture(across, 6 + 2.5 * across, 4 * down, down)
    for axes, draw in zip(panels, drawings, strict=False):
        draw(axes)
    for axes in panels[len(drawings) :]:
        axes.remove()
    if output is not None and any(draw.func is not _draw_map for draw in drawings):
        name = describe_output(explanation, output)
        names = [f"higher values {verb} {literal(name, 24)}" for verb in ("raise", "lower")]
        marks = [Patch(color=colour) for colour in (ACCENT, INK, FAINT)]
        is_only = explanation.choose_output() == explanation.outputs[-1]
        names.append("depends on the row" if is_only else "importance over all outputs")
        picture.legend(marks, names, loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return picture


def describe_output(explanation: Explanation, output: Any) -> str:
    if len(explanation.outputs) == 1:
        return "the prediction"
    return output if isinstance(output, str) else f"class {output}"


def _drawings(explanation: Explanation, output: Any) -> Iterator[partial[None]]:
    """Yields what draws each panel: for each block its factors or its features, then channels."""
    sizes, mean, columns = map(explanation.placed, ("importance", None, "column"))
    effects = 0 * sizes if output is None else explanation.placed(output)
    bars = partial(_draw_bars, outputs=explanation.outputs, output=output)
    blocks, features, start = summands(explanation.geometry), explanation.features, 0
    for block in blocks:
        # A lattice that was found among the columns is in its own order only if it is alone.
        factors = block.factors if len(blocks) == 1 or not block.membership else ()
        shape = [math.prod(factor.input_shape) for factor in factors or [block]]
        span, short = slice(start, start := start + math.prod(shape)), channel_axis(block)
        placed = [
            axis
            for axis, factor in enumerate(factors)
            if factor.coords is not None or (factor.is_ordered and axis != short)
        ]
        for axis in placed:
            own, signed, rows = (
                np.moveaxis(values[span].reshape(shape), axis, 0).reshape(shape[axis], -1)
                for values in (sizes, effects, mean)
            )
            if _is_line(factor := factors[axis]):
                yield partial(_draw_line, factor=factor, sizes=own, effects=signed, mean=rows)
            else:
                yield partial(_draw_map, factor=factor, values=own.sum(axis=1))
        if not placed:
            is_own = features["column"].isin(columns[span]) | (len(blocks) == 1)
            yield partial(bars, table=features[is_own] if is_own.any() else features)
    if explanation.channels is not None and len(blocks) == 1 and short not in placed:
        yield partial(bars, table=explanation.channels)


def _is_line(factor: Geometry) -> bool:
    return factor.is_ordered or factor.coords is None or not factor.coords[:, 1:].any()


def _draw_line(
    axes: Any, factor: Geometry, sizes: NDArray, effects: NDArray, mean: NDArray
) -> None:
    """Takes `(places, channels)`, and stacks the positive and the negative effects."""
    label = "leading channel's mean" if sizes.shape[1] > 1 else "mean"
    mean, sizes = mean[:, sizes.sum(axis=0).argmax()], sizes.sum(axis=1)
    parts = [np.maximum(sign * effects, 0).sum(axis=1) for sign in (1, -1)]
    along = np.arange(len(sizes)) if factor.coords is None else factor.coords[:, 0]
    order = np.argsort(along)
    style = {"linewidth": 0.3, "step": "mid", "rasterized": len(sizes) > MAX_SHAPES}
    layers = [(sizes, FAINT), (parts[0] + parts[1], INK), (parts[0], ACCENT)]
    for values, colour in layers if np.any(parts) else layers[:1]:
        axes.fill_between(along[order], values[order], color=colour, **style)
    axes.set(xlabel="position", ylabel="importance")
    axes.set_ylim(0, 1.6 * max(values.max() for values, _ in layers) or 1)
    behind = axes.twinx()
    behind.plot(along[order], mean[order], color=_MEAN, linewidth=1, rasterized=style["rasterized"])
    # The mean takes the upper half, so that a noisy one hides little.
    low, high = behind.get_ylim()
    behind.set_yticks([tick for tick in behind.get_yticks() if low <= tick <= high])
    behind.set_ylim(2 * low - high, high)
    behind.set_ylabel(label, loc="top")
    behind.spines["top"].set_visible(False)


def _draw_map(axes: Any, factor: Geometry, values: NDArray) -> None:
    size = np.clip(12_000 / len(values), 2, 160)
    places = positions(factor)
    dots = draw_graph(axes, places, factor.neighbors(), s=size, c=values, cmap=SCALE, vmin=0)
    axes.figure.colorbar(dots, label="importance", shrink=0.8)
    for node in np.argsort(-values)[:_NAMED_POINTS]:
        draw_label(axes, factor.feature_names[node] if factor.feature_names else node, places[node])


def _draw_bars(axes: Any, table: pd.DataFrame, outputs: list[Any], output: Any) -> None:
    table = table.head(_LEADERS).iloc[::-1]
    rows = np.arange(len(table))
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
