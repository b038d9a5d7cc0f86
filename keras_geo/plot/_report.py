"""One HTML page about a fitted estimator, which needs no network."""

import base64
import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib import colormaps, colors
from scipy.spatial import KDTree

from keras_geo.evaluate import Comparison, Explanation, is_ranked
from keras_geo.geometry import summands
from keras_geo.plot import _results, _scores
from keras_geo.plot._canvas import LABEL_LENGTH, SCALE, Picture
from keras_geo.plot._importance import describe_output, importance
from keras_geo.plot._nodes import labelled, node_graph

_WIDTH, _HEIGHT, _MARGIN = 600, 440, 28
_LISTED, _LEADERS, _TARGETS = 500, 10, 12


def report(
    path: str | os.PathLike[str],
    estimator: Any,
    comparison: Comparison,
    explanation: Explanation,
    *,
    title: str = "keras_geo report",
    notes: Sequence[str] = (),
) -> None:
    """Writes one new HTML file: how good the model is, what it relies on, and how it compares.

    On a graph, pointing at a node lists its 500 most important columns.

    Args:
        path: Where to write. An existing file is refused.
        estimator: A fitted `GeoClassifier` or `GeoRegressor`.
        comparison: From `compare`, on the same data.
        explanation: From `explain`. If that was given the comparison, stability is shown too.
        title: The page's heading.
        notes: Sentences on the data, such as `Dataset.notes`.
    """
    scores = comparison.score if isinstance(comparison.score, dict) else {"": comparison.score}
    paths, blocks = estimator.paths_, summands(explanation.geometry)
    is_placed = any(factor.is_ordered for block in blocks for factor in block.factors)
    tables = {
        "features": explanation.features,
        "blocks" if len(blocks) > 1 else "channels": explanation.channels,
    }
    if len(explanation.geometry.factors) == 1 and explanation.nodes["members"].map(len).max() > 1:
        tables["regions" if is_placed else "nodes"] = explanation.nodes
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("keras_geo.plot", "."), autoescape=True
    )
    templates.filters.update(cell=_cell, inline=_inline)
    page = templates.get_template("report.html").render(
        title=title,
        notes=notes,
        scores=[(name, own, _scores.score(own)) for name, own in islice(scores.items(), _TARGETS)],
        num_targets=len(scores),
        comparison=comparison,
        errors=_results.comparison(comparison) if comparison.verdict else None,
        importance=importance(explanation),
        columns=list(explanation.features),
        leaders={k: _leaders(explanation, own) for k, own in tables.items() if own is not None},
        graph=None if is_placed else _graph(explanation),
        geometry=str(estimator.geometry_),
        is_network=estimator.paths == "network",
        paths=paths[paths["share"] > 0],
        training=_results.training(estimator),
    )
    with Path(path).open("x", encoding="utf-8") as file:
        file.write(page)


def _inline(picture: Picture) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(picture.as_svg()).decode()


def _cell(value: Any) -> Any:
    """Keeps four digits of a small number, and all of a large one's whole part."""
    if not isinstance(value, float | np.floating):
        return value
    return f"{value:.4g}" if abs(float(value)) < 1_000 else f"{value:,.1f}"


def _leaders(explanation: Explanation, table: pd.DataFrame) -> pd.DataFrame:
    """Returns the first rows of one of the explanation's tables, in words."""
    table, output = table[is_ranked(table)].head(_LEADERS), explanation.choose_output()
    columns = {"importance": table["importance"].map("{:.3g}".format)}
    if output is None:
        columns["higher values most raise"] = table[explanation.outputs].idxmax(axis=1)
    else:
        name = describe_output(explanation, output)
        columns[f"effect on {name}"] = table[output].map("{:+.3g}".format)
    if "worst_rank" in table:
        columns["worst rank in a fold"] = table["worst_rank"].map("{:,.0f}".format)
        columns["folds with this sign"] = table["same_sign"].map("{:.0%}".format)
    return pd.DataFrame(columns)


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
    dots: list[dict[str, Any]] = [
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
    labels = [
        (*(places[k] - (0, radii[k] + 3)).round(1), dots[k]["name"])
        for k in labelled(table, places)
    ]
    return {
        "size": (_WIDTH, _HEIGHT),
        "total": len(explanation.nodes),
        "labels": labels,
        "label_length": LABEL_LENGTH,
        "dots": dots,
        "circles": list(
            zip(places.round(1).tolist(), radii.round(1), map(colors.to_hex, shades), strict=True)
        ),
        "edges": places.round(1)[np.column_stack([inputs, outputs])[inputs < outputs]].tolist(),
    }
