"""One HTML page about a fitted estimator, which needs no network."""

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib import colormaps, colors
from scipy.spatial import KDTree

from keras_geo.evaluate import Comparison, Explanation
from keras_geo.plot import _results
from keras_geo.plot._canvas import SCALE, Picture
from keras_geo.plot._nodes import node_graph

_WIDTH, _HEIGHT, _MARGIN = 600, 440, 16
_LISTED = 500


def report(
    path: str | os.PathLike[str],
    estimator: Any,
    comparison: Comparison,
    explanation: Explanation,
    *,
    title: str = "keras_geo report",
    notes: Sequence[str] = (),
) -> None:
    """Writes the verdict, the errors, the training curve and the nodes as one new HTML file.

    Pointing at a node lists its 500 most important columns.

    Args:
        path: Where to write. An existing file is refused.
        estimator: A fitted `GeoClassifier` or `GeoRegressor`.
        comparison: From `compare`, on the same data.
        explanation: From `explain`.
        title: The page's heading.
        notes: Sentences on the data, such as `Dataset.notes`.
    """
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("keras_geo.plot", "."), autoescape=True
    )
    page = templates.get_template("report.html").render(
        title=title,
        notes=notes,
        comparison=comparison,
        errors=comparison.readable(),
        geometry=str(estimator.geometry_),
        geometric_share=float(estimator.paths_.eval("share * geometric").sum()),
        pictures={
            "errors": _inline(_results.comparison(comparison)),
            "training": _inline(_results.training(estimator)),
            "importance": _inline(_results.importance(explanation)),
        },
        num_nodes=len(explanation.nodes),
        size=(_WIDTH, _HEIGHT),
        **_graph(explanation),
    )
    with Path(path).open("x", encoding="utf-8") as file:
        file.write(page)


def _inline(picture: Picture) -> str:
    return "data:image/png;base64," + base64.b64encode(picture._repr_png_()).decode()


def _graph(explanation: Explanation) -> dict[str, Any]:
    table, places, links = node_graph(explanation)
    room = np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN
    places = (places - (places.max(axis=0) + places.min(axis=0)) / 2) * (1, -1)
    places = places / (np.max(np.ptp(places, axis=0) / room) or 1) + room / 2 + _MARGIN
    shades = colormaps[SCALE](table["importance"] / (table["importance"].max() or 1))
    sizes = table["members"].map(len).to_numpy() ** 0.25
    # Dots about as wide as the usual gap between them can each be pointed at.
    gap = np.median(KDTree(places).query(places, [2])[0])
    radii = np.clip(gap * 0.6, 4, 13) * np.clip(sizes / sizes.max(), 0.5, 1)
    ranks = {name: rank for rank, name in enumerate(explanation.features.index)}
    dots = [
        {
            "name": str(name),
            "importance": f"{value:.3g}",
            "count": len(members),
            "members": sorted(members, key=ranks.__getitem__)[:_LISTED],
        }
        for name, value, members in zip(
            table.index, table["importance"], table["members"], strict=True
        )
    ]
    inputs, outputs = links.edges[:2]
    return {
        "dots": dots,
        "circles": list(
            zip(places.round(1).tolist(), radii.round(1), map(colors.to_hex, shades), strict=True)
        ),
        "edges": places.round(1)[np.column_stack([inputs, outputs])[inputs < outputs]].tolist(),
    }
