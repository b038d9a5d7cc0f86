"""Reads a graph from SIF, from a list of edges, or from an adjacency table."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from keras_geo._data import key, preview
from keras_geo.files._columns import feature_values, is_text
from keras_geo.files._names import is_id, is_unnamed
from keras_geo.files._sheets import Sheet
from keras_geo.files._text import read_lines
from keras_geo.geometry import Graph

_STRENGTHS = ("weight", "strength", "combined_score", "combined score", "score", "confidence")
# These are smaller for a closer pair.
_INVERSE = re.compile(r".*(dist(ance)?|cost|length|fdr|padj|[pq][ _.-]?val(ue)?)")


def sif_graph(path: Path, names: list[str]) -> Graph:
    """Each line has a node, a kind of interaction, and the nodes that it interacts with."""
    lines = [line.strip() for line in read_lines(path) if line.strip()]
    # Names may hold spaces if the file has tabs.
    separator = "\t" if any("\t" in line for line in lines) else None
    rows = [line.split(separator) for line in lines]
    if short := [row for row in rows if len(row) == 2]:
        raise ValueError(
            f"{path} has the line {' '.join(short[0])!r}. SIF needs a kind of interaction between "
            "the nodes, as in 'A pp B'. For a plain list of edges, end the file's name in .txt."
        )
    pairs = dict.fromkeys((row[0], other) for row in rows for other in row[2:] if other.strip())
    return _from_edges(pairs, names, path)


def edge_graph(sheet: Sheet, ends: list[int], names: list[str], path: Path) -> Graph:
    """The columns `ends` name the features that each row joins."""
    edges: list[Any] = [sheet.text(column, literal=True) for column in ends]
    strengths = _strengths(sheet, ends, path)
    # Without strengths, an edge that is listed twice is one edge.
    rows: Any = dict.fromkeys(zip(*edges, strict=True))
    if strengths is not None:
        rows = [row for row in zip(*edges, strengths.tolist(), strict=True) if row[2]]
    return _from_edges(rows, names, path)


def _from_edges(rows: Any, names: list[str], path: Path) -> Graph:
    graph = Graph.from_edges(rows, feature_names=names) if rows else None
    if graph is None or graph.neighbors().num_edges == len(names):
        raise ValueError(
            f"No edge in {path} joins two of the features ({preview(names, 3)}). Use the same "
            "kind of name in both files."
        )
    return graph


def _strengths(sheet: Sheet, ends: list[int], path: Path) -> Any:
    text, keys = is_text(sheet), [key(name) for name in sheet.names]
    others = [c for c in range(len(keys)) if c not in ends and not sheet.is_blank([c]).all()]
    if any("'weight':" in sheet.text(column)[0] for column in others):
        raise ValueError(
            f"{path} holds networkx's dictionaries. Write it with `write_weighted_edgelist`."
        )
    numeric = [c for c in others if not (text[c] or is_id(keys[c]) or is_unnamed(keys[c]))]
    columns = [keys.index(name) for name in _STRENGTHS if name in keys][:1] or numeric
    if len(columns) > 1 or (columns and _INVERSE.fullmatch(keys[columns[0]])):
        raise ValueError(
            f"In {path}, the edges have {preview([sheet.names[c] for c in columns])}. Give them a "
            "'weight' that is larger for a closer pair, or keep only the columns of names."
        )
    if not columns:
        return None
    values = feature_values(sheet, np.array(columns), path)[:, 0]
    if (wrong := ~(values >= 0)).any():
        raise ValueError(
            f"In {path}, {sheet.cell(wrong.argmax(), columns[0])}. Give each edge a strength of 0 "
            "or more: for a correlation, its absolute value."
        )
    return values


def adjacency_graph(values: Any, labels: list[str] | None, names: list[str], path: Path) -> Graph:
    """`values` is square. Without `labels`, its rows are the features in their order."""
    values = np.nan_to_num(values)
    if _holds_distances(values):
        raise ValueError(
            f"The square table in {path} looks like distances, and a graph needs strengths, which "
            "are larger for a closer pair. Convert it; or for strengths, put 1 on the diagonal."
        )
    if labels is None:
        return Graph(sparse.csr_array(values), feature_names=names)
    return Graph(pd.DataFrame(values, labels, labels), feature_names=names)


def _holds_distances(values: Any) -> bool:
    """Zeros on the diagonal alone, and the triangle inequality among the first nodes."""
    part = values[:40, :40]
    apart = part[~np.eye(len(part), dtype=bool)]
    if len(part) < 4 or part.diagonal().any() or np.mean(apart > 0) < 0.95 or not np.ptp(apart):
        return False
    return bool(np.all(part <= (part[:, :, None] + part).min(axis=1) + 0.01 * part.max()))
