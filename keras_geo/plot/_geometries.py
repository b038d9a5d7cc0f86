"""Pictures of a geometry by itself."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import NDArray

from keras_geo._checks import check_count
from keras_geo.geometry import Geometry, Wiring, as_geometry
from keras_geo.plot._canvas import ACCENT, INK, Picture, draw_graph, literal, new_picture
from keras_geo.plot._positions import positions

_MASK_PIXELS = 300
_MAX_DOTS = 20_000
_MAX_NAMES = 12


def geometry(geometry: Geometry | str) -> Picture:
    """Draws a geometry, with one node's neighbours marked, beside its mask.

    Where nodes have names, the largest show theirs. A geometry of over 20,000 nodes is drawn at
    its first level with no more. A large mask is drawn in blocks, which are dark if they
    hold any edge.
    """
    geometry = as_geometry(geometry)
    picture, (left, right) = new_picture(2, 9, 4.4)
    level = _drawable(geometry)
    places, links = positions(level), level.neighbors()
    draw_graph(left, places, links)
    offsets = np.linalg.norm(places - places.mean(axis=0), axis=1)
    centre = np.where(links.degrees > 1, offsets, np.inf).argmin()
    near = places[links.edges.inputs[links.edges.outputs == centre]]
    left.scatter(*near.T, s=np.clip(4_000 / len(places), 8, 80), c=ACCENT, linewidths=0, zorder=3)
    title = "The nodes" if level is geometry else f"A level of {level.num_nodes:,} nodes"
    left.set_title(f"{title}, and what one of them reads", fontsize=10)
    _name_largest(left, level, places)
    _draw_mask(right, geometry.neighbors())
    picture.suptitle(literal(geometry, 90))
    return picture


def levels(geometry: Geometry | str, count: int = 4) -> Picture:
    """Draws up to `count` levels of pooling. Nodes of one colour merge at the next level."""
    level = _drawable(as_geometry(geometry))
    places, stages = positions(level), []
    for _ in range(check_count("count", count)):
        coarse, pooling = level.coarsen()
        merge = pooling.to_scipy()
        stages.append((level, places, np.asarray(merge.argmax(axis=1)).ravel()))
        if coarse.num_nodes == level.num_nodes:
            break
        means = merge.T @ places / merge.sum(axis=0)[:, None]
        # Where sets overlap, the means of their places would all drift to the middle.
        level, places = coarse, positions(coarse) if level.membership else means
    picture, axes = new_picture(len(stages), 3 * len(stages), 3.2)
    for own, (level, places, parents) in zip(axes, stages, strict=True):
        colours = np.random.default_rng(0).permutation(parents.max() + 1)[parents] % 10
        draw_graph(own, places, level.neighbors(), c=colormaps["tab10"](colours))
        own.set_title(f"{level.num_nodes:,} node{'s' * (level.num_nodes > 1)}", fontsize=10)
    return picture


def _name_largest(axes: Any, level: Geometry, places: NDArray) -> None:
    """Writes the names of the nodes that have the most features, where there is room."""
    if not (names := getattr(level, "node_names", None)) or level.membership is None:
        return
    spots = (places - places.min(axis=0)) / (np.ptp(places, axis=0).max() or 1)
    written: list[int] = []
    for node in np.argsort(-level.membership.degrees, kind="stable"):
        is_near = np.all(np.abs(spots[written] - spots[node]) < (0.4, 0.05), axis=1)
        if len(written) < _MAX_NAMES and not is_near.any():
            written.append(node)
            axes.annotate(
                literal(names[node], 24),
                places[node],
                (0, 5),
                textcoords="offset points",
                ha="center",
                fontsize=7,
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
            )


def _drawable(geometry: Geometry) -> Geometry:
    while geometry.num_nodes > _MAX_DOTS:
        coarse = geometry.coarsen()[0]
        if coarse.num_nodes > 0.9 * geometry.num_nodes:
            break
        geometry = coarse
    return geometry


def _draw_mask(axes: Any, wiring: Wiring) -> None:
    count = wiring.shape[0]
    step = math.ceil(count / _MASK_PIXELS)
    pixels = np.zeros((math.ceil(count / step),) * 2)
    # A product's edges are not listed: a factor is dropped once its nodes share a pixel.
    inputs = outputs = np.zeros(1, np.int64)
    for factor in wiring.factors:
        if count < step:
            break
        count //= factor.shape[0]
        inputs, outputs = (
            np.add.outer(found, own.astype(np.int64) * count).ravel()
            for found, own in zip((inputs, outputs), factor.edges[:2], strict=True)
        )
    pixels[inputs // step, outputs // step] = 1
    colours, end = LinearSegmentedColormap.from_list("", ["white", INK]), len(pixels) * step - 0.5
    axes.imshow(
        pixels, colours, vmin=0, vmax=1, extent=(-0.5, end, end, -0.5), interpolation="none"
    )
    axes.spines[:].set_visible(True)
    axes.locator_params(integer=True)
    axes.set(xlabel="output node", ylabel="input node")
    axes.set_title(f"The mask: {wiring.num_edges:,} edges", fontsize=10)
