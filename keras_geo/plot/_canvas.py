"""Figures in one style, and the drawing of nodes and edges."""

import io
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from keras_geo.geometry import Wiring
from keras_geo.plot._fonts import add_fallbacks

INK, ACCENT, FAINT = "#1f5f8b", "#c8501e", "#b4bcc4"
SCALE = "viridis"

MAX_SHAPES = 1_500
"""More are drawn as pixels, which keeps a vector file small."""
LABEL_LENGTH = 24
_MAX_EDGES = 30_000


class Picture(Figure):
    """A figure that a notebook shows without pyplot, with names in any installed script."""

    def draw(self, renderer: Any) -> None:
        add_fallbacks(self)
        super().draw(renderer)

    def as_svg(self) -> bytes:
        """Keeps text as text, so that the reader's browser finds a font for it."""
        buffer = io.BytesIO()
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph |Matplotlib currently does not support")
            self.savefig(buffer, format="svg", dpi=130, metadata={"Date": None})
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def new_picture(panels: int, width: float, height: float, rows: int = 1) -> tuple[Picture, Any]:
    picture = Picture(figsize=(width, height), layout="constrained")
    axes = picture.subplots(rows, panels, squeeze=False).ravel()
    for own in axes:
        own.spines[["top", "right"]].set_visible(False)
    return picture, axes


def literal(text: Any, length: int = 60) -> str:
    """Returns a user's text as Matplotlib must be given it: "$" would start a formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return (text if len(text) <= length else text[: length - 1] + "…").replace("$", r"\$")


def draw_label(axes: Any, name: Any, place: NDArray) -> None:
    """Writes a name above a dot."""
    box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
    text = literal(name, LABEL_LENGTH)
    axes.annotate(text, place, (0, 8), textcoords="offset points", ha="center", size=8, bbox=box)


def draw_graph(axes: Any, places: NDArray, links: Wiring | None, **dots: Any) -> Any:
    """Draws a dot at each place and a line for each edge, and returns the dots."""
    if links is not None and links.num_edges <= _MAX_EDGES:
        inputs, outputs = links.edges[:2]
        ends = places[np.column_stack([inputs, outputs])[inputs < outputs]]
        axes.add_collection(
            LineCollection(
                list(ends),
                colors=FAINT,
                linewidths=0.6,
                zorder=1,
                rasterized=len(ends) > MAX_SHAPES,
            )
        )
    axes.set_aspect("equal", "datalim")
    axes.set_axis_off()
    options = {
        "s": np.clip(3_000 / len(places), 1, 70),
        "linewidths": 0,
        "rasterized": len(places) > MAX_SHAPES,
        **dots,
    }
    return axes.scatter(*places.T, zorder=2, **({"c": INK} | options))
