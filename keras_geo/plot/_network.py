"""A picture of a model: its levels side by side, with their connections."""

from functools import cache
from typing import Any, NamedTuple

import keras
import numpy as np
from matplotlib.collections import LineCollection
from numpy.typing import NDArray
from scipy import sparse

from keras_geo.evaluate import Subject, node_names
from keras_geo.layers import GeoConv, MaskedDense, Pooling, Unpooling
from keras_geo.plot._canvas import ACCENT, FAINT, INK, Picture, literal

Tensor = Any

_DOTS, _PATHS, _STAGES = 16, 4, 12
_KINDS = (
    (MaskedDense, "masked"),
    (GeoConv, "shared"),
    (Pooling, "pooling"),
    (Unpooling, "unpooling"),
    (keras.layers.Dense, "dense"),
)


class _Stage(NamedTuple):
    """A column of the picture: a tensor, and the strength of each connection that leads to it."""

    title: str
    tensor: Tensor
    links: sparse.csc_array | None
    """None where every node reads all of the stage before."""
    learned: bool


def network(model: Any) -> Picture:
    """Draws each path from the input to the output as a row of levels, with their connections.

    A level of over 16 nodes shows those that the next one's nodes read most strongly. A line's
    width follows the size of its weights. Of an estimator, the four leading paths are drawn.

    Args:
        model: A model from `build_model`, or a fitted estimator.
    """
    subject = Subject(model, "plot.network")
    layers = {layer.name: layer for layer in subject.model.layers}
    ends = layers["sum"].input if "sum" in layers else [subject.model.output]
    paths = [_stages(end) for end in ends[:_PATHS]]
    width = max(map(len, paths))
    picture = Picture(figsize=(1.25 * max(width, 5) + 1, 3.6 * len(paths)), layout="constrained")
    for number, (axes, stages) in enumerate(
        zip(picture.subplots(len(paths), squeeze=False)[:, 0], paths, strict=True)
    ):
        title = "the local layers" if len(stages) > 2 else "the linear path"
        if "path_1" in layers:
            title = f"path {number + 1}"
        if "path_1" in layers and subject.estimator is not None:
            path = subject.estimator.paths_.iloc[number]
            title = f"{path['share']:.0%}: {path['path']}"
        axes.set_title(literal(title, 100), fontsize=10, loc="left")
        _draw(axes, stages, subject)
        axes.set(xlim=(-1, max(width, 5)), ylim=(_DOTS / 2 + 3, -_DOTS / 2))
    return picture


def _stages(end: Tensor) -> list[_Stage]:
    """Returns the longest chain of connected layers that leads to a tensor."""

    @cache
    def chain(x: Tensor) -> tuple[keras.Layer, ...]:
        layer = x._keras_history.operation
        sources = keras.tree.flatten(layer.input)
        before = max(map(chain, sources), key=len, default=())
        is_drawn = isinstance(layer, tuple(kind for kind, _ in _KINDS))
        return (
            (*before, layer) if is_drawn and layer.name not in ("previous", "placement") else before
        )

    layers = chain(end)
    stages = [_Stage("input", layers[0].input, None, False)]
    for layer in layers:
        kind = next(name for own, name in _KINDS if isinstance(layer, own))
        links = _links(layer) if layer.input.shape[1] == stages[-1].tensor.shape[1] else None
        if kind.endswith("pooling") and stages[-1].title == kind and links is not None:
            earlier = stages.pop().links
            links = None if earlier is None else earlier @ links
        is_named = layer.name.startswith(("local", "merge", "membership", "head"))
        title = f"{layer.name}\n{kind}" if is_named and "pool" not in kind else kind
        stages.append(_Stage(title, layer.output, links, "pool" not in kind))
    return (
        stages
        if len(stages) <= _STAGES
        else [*stages[: _STAGES - 1], stages[-1]._replace(links=None)]
    )


def _links(layer: keras.Layer) -> sparse.csc_array:
    if isinstance(layer, keras.layers.Dense):
        return sparse.csc_array(np.abs(np.array(layer.kernel)) + 1e-30)
    if isinstance(layer, MaskedDense | GeoConv):
        inputs, outputs, rows, shares = layer.connections()
        sizes = np.linalg.norm(np.array(layer.kernel), axis=(1, 2))[rows] * shares + 1e-30
        return sparse.csc_array((sizes, (inputs, outputs)), layer.wiring.shape)
    links = layer.wiring.to_scipy()
    return sparse.csc_array(links.T if isinstance(layer, Unpooling) else links)


def _shown(stages: list[_Stage]) -> list[NDArray]:
    """Chooses each stage's nodes, from the output back."""
    chosen: list[NDArray] = []
    for stage, after in reversed(list(zip(stages, [*stages[1:], None], strict=True))):
        count = stage.tensor.shape[1]
        scores = -np.abs(np.arange(count) - count / 2) / count
        if after is not None and after.links is not None:
            # The middle of the next level's nodes counts most, so neighbourhoods stay whole.
            near = np.bartlett(len(chosen[-1]) + 2)[1:-1] if len(after.tensor.shape) > 2 else 1.0
            scores = after.links[:, chosen[-1]] @ (near * np.ones(len(chosen[-1])))
        chosen.append(np.sort(np.argsort(-scores, kind="stable")[:_DOTS]))
    return chosen[::-1]


def _draw(axes: Any, stages: list[_Stage], subject: Subject) -> None:
    shown = _shown(stages)
    heights = [np.arange(len(nodes)) - (len(nodes) - 1) / 2 for nodes in shown]
    for column, (stage, nodes, ys) in enumerate(zip(stages, shown, heights, strict=True)):
        count, channels = stage.tensor.shape[1], int(np.prod(stage.tensor.shape[2:]))
        is_end = column in (0, len(stages) - 1)
        axes.scatter(column + 0 * ys, ys, 28, ACCENT if is_end else INK, zorder=2, linewidths=0)
        size = f"{count:,}" + f" x {channels}" * (channels > 1)
        axes.text(column, _DOTS / 2 + 0.3, f"{stage.title}\n{size}", ha="center", va="top", size=8)
        if not column:
            for name, y in zip(node_names(subject, stage.tensor)[nodes], ys, strict=True):
                axes.text(-0.08, y, literal(name, 18), ha="right", va="center", size=7)
            continue
        sizes = np.ones((len(shown[column - 1]), len(nodes)))
        if stage.links is not None:
            sizes = stage.links[shown[column - 1]][:, nodes].toarray()
        sources, targets = sizes.nonzero()
        ends = zip(heights[column - 1][sources], ys[targets], strict=True)
        lines = [[(column - 1, a), (column, b)] for a, b in ends]
        is_weighted = stage.learned and stage.links is not None
        widths = 0.1 + sizes[sources, targets] / sizes.max(initial=1e-30) if is_weighted else 0.7
        colour = INK if is_weighted else FAINT
        axes.add_collection(
            LineCollection(lines, colors=colour, linewidths=widths, alpha=0.6, zorder=1)
        )
    axes.set_axis_off()
