"""Fits heads to blocks of columns: to each by itself, and to the best features of all together."""

import math
from collections.abc import Callable, Sequence

import keras
import numpy as np

from keras_geo.geometry import Layout, blocks_of
from keras_geo.linear._search import Candidate, LinearSearch, Path
from keras_geo.preprocessing import COMMON, Features, part_of
from keras_geo.ridge import Ridge

# A block's features are scaled up or down by this factor for as long as that lowers the loss.
_FACTOR, _MOST_STEPS, _LEAST_GAIN = 4.0, 4, 0.01
_DENSE_VALUES = 200_000_000


def join_blocks(
    search: LinearSearch, explore: Callable[[Features, Layout], LinearSearch]
) -> list[Candidate]:
    """Adds each block's paths to a search, and fits heads that read all the blocks.

    A blend of the blocks' own paths would not do: it averages effects that should add up.

    Args:
        search: One on a sum of geometries.
        explore: Returns the finished search of one block's columns.

    Returns:
        The joined features that heads were fitted to.
    """
    found = [explore(part_of(search.pool, p), p.layout).paths for p in blocks_of(search.layout)]
    for number, paths in enumerate(found, start=1):
        search.paths += [path._replace(name=f"block {number}: {path.name}") for path in paths]
    columns = [_best([p for p in paths if p.name.startswith("columns")]) for paths in found]
    best = [_best(paths) for paths in found]
    choices = {"the columns of all blocks": columns}
    if any(a.scaling is not b.scaling for a, b in zip(best, columns, strict=True)):
        choices["the best features of all blocks"] = best
    joined, rows = [], len(search.training.scores)
    for name, paths in choices.items():
        if rows * sum(len(path.scaling.mean) for path in paths) <= _DENSE_VALUES:
            geometric = any(path.geometric for path in paths)
            joined.append(Candidate.of(name, _joined(search, paths), COMMON, geometric=geometric))
            search.linear(joined[-1])
    return joined


def _best(paths: Sequence[Path]) -> Path:
    return min(paths, key=lambda path: path.tuned.loss)


def _joined(search: LinearSearch, paths: Sequence[Path]) -> Features:
    """Returns the paths' features side by side, each at the size that predicts best."""
    columns = search.labelled(search.pool)
    tensors, tables = zip(*columns.reach([p.scaling.tensor for p in paths]), strict=True)
    sizes = np.array([1 / (math.sqrt(table.var(0).sum()) or 1) for table in tables], np.float32)

    def table(sizes: np.ndarray) -> np.ndarray:
        return np.hstack([own * size for own, size in zip(tables, sizes, strict=True)])

    def loss(sizes: np.ndarray) -> float:
        return Ridge(table(sizes), search.training).tune().loss

    least = loss(sizes)
    # Only the ratios matter, so of two blocks one can stay.
    for block in range(len(paths) == 2, len(paths)):
        for factor in (1 / _FACTOR, _FACTOR):
            for _ in range(_MOST_STEPS):
                trial = sizes * np.where(np.arange(len(sizes)) == block, factor, 1).astype("f4")
                if not (found := loss(trial)) < (1 - _LEAST_GAIN) * least:
                    break
                sizes, least = trial, found
    scaled = [keras.layers.Rescaling(float(s))(x) for x, s in zip(tensors, sizes, strict=True)]
    return Features(keras.layers.Concatenate()(scaled), table(sizes))
