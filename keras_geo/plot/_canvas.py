"""Figures in one style, and the drawing of nodes and edges."""

import io
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from keras_geo.geometry import Wiring

INK, ACCENT, FAINT = "#1f5f8b", "#c8501e", "#b4bcc4"
SCALE = "viridis"

_MAX_EDGES = 30_000


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def new_picture(panels: int, width: float, height: float) -> tuple[Picture, Any]:
    picture = Picture(figsize=(width, height), layout="constrained")
    axes = picture.subplots(1, panels, squeeze=False)[0]
    for own in axes:
        own.spines[["top", "right"]].set_visible(False)
    return picture, axes


def literal(text: Any, length: int = 60) -> str:
    """Returns a user's text as Matplotlib must be given it: "$" would start a formula."""
    text = str(text)
    return (text if len(text) <= length else text[: length - 1] + "…").replace("$", r"\$")


def draw_graph(axes: Any, places: NDArray, links: Wiring | None, **dots: Any) -> Any:
    """Draws a dot at each place and a line for each edge, and returns the dots."""
    if links is not None and links.num_edges <= _MAX_EDGES:
        inputs, outputs = links.edges[:2]
        ends = places[np.column_stack([inputs, outputs])[inputs < outputs]]
        axes.add_collection(LineCollection(list(ends), colors=FAINT, linewidths=0.6, zorder=1))
    axes.set_aspect("equal", "datalim")
    axes.set_axis_off()
    options = {"s": np.clip(3_000 / len(places), 1, 70), "linewidths": 0, **dots}
    return axes.scatter(*places.T, zorder=2, **({"c": INK} | options))
