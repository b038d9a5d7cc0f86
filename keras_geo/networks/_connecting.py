"""Leads a model's input through its towers, one for each block of columns, to its output."""

import math
from typing import Any

import keras
import numpy as np

from keras_geo._backend import full_precision
from keras_geo._data import Table, check_precision
from keras_geo.geometry import (
    Layout,
    Part,
    Wiring,
    blocks_of,
    with_channels_last,
)
from keras_geo.networks._blocks import to_columns
from keras_geo.networks._data import TrainingData
from keras_geo.networks._heads import Brake
from keras_geo.networks._inputs import reshaped
from keras_geo.networks._start import RidgeStart
from keras_geo.networks._task import Task
from keras_geo.networks._tower import Design, Tower
from keras_geo.preprocessing import Steps, part_of, select, steps_of_blocks

Tensor = Any


def tower_parts(layout: Layout, *, plain: bool) -> list[Part]:
    """Returns the columns of each tower, or nothing if one tower reads them as they are."""
    blocks = blocks_of(layout)
    if len(blocks) > 1:
        return [] if plain else list(map(with_channels_last, blocks))
    part = with_channels_last(blocks[0])
    return [] if part is blocks[0] else [part]


def connect(
    x: Tensor,
    layout: Layout,
    parts: list[Part],
    towers: list[Tower],
    design: Design,
    task: Task,
    data: TrainingData | None,
    steps: Steps | None,
) -> Tensor:
    """Leads the input through the towers, and adds up their scores."""
    first, per_feature, start = towers[0], design.head == "per_feature", None
    is_linear = any(tower.has_linear_path for tower in towers)
    pooled = first.pooled_axes(data) if per_feature and not (parts or layout.placement) else ()
    each = steps_of_blocks(steps, layout) if len(parts) > 1 else [steps]
    if data is not None:
        data = data if data.y is None else data._replace(y=task.adapt(data.y, pooled))
        check_precision("X", data.table, data.y)
        if (
            data.y is not None
            and not (design.plain or per_feature)
            and (is_linear or steps is None)
        ):
            start = RidgeStart(x, data, task)
            each = start.on_columns(each) if design.filters is None else each

    paths, brake = [], Brake()
    for number, (tower, own_steps) in enumerate(zip(towers, each, strict=True)):
        own, rows, columns = x, data, start.columns if start else None
        if parts:
            part = parts[number]
            own = reshaped(select(x, part), part.layout.shape)
            columns = columns and part_of(columns, part)
            if data is not None:
                table = Table(data.table.rows[:, part.columns], part.layout.shape, None)
                rows = data._replace(table=table, layout=part.layout)
        tower.scale(own, rows, own_steps or (), columns, shrunk=bool(start and start.shrinks))
        tower.encode()
    if start and is_linear:
        if first.reads_nodes and len(towers) == 1:
            start.on_features(first.linear_inputs())
        scores, brake = start.linear_path()
        paths.append(first.heads.optional(scores, "linear_path"))
    scores = [
        [tower.head(brake), *([tower.linear_path()] if tower.has_linear_path and not start else [])]
        for tower in towers
    ]
    summaries = [tower.summary() for tower in towers if len(towers) > 1 and not per_feature]
    for number, own_scores in enumerate(scores[1:], start=2):
        _rename(own_scores + summaries[number - 1 : number], scores[0] + paths, f"_block{number}")
    if per_feature:
        paths = _per_feature(scores, layout, parts, task.units)
    else:
        paths = [path for own_scores in scores for path in own_scores] + paths
        paths += [first.heads.joint(summaries, brake)] if summaries else []
    return task.finish(paths, None if design.plain else pooled)


def _per_feature(
    scores: list[list[Tensor]], layout: Layout, parts: list[Part], units: int
) -> list[Tensor]:
    """Returns the towers' scores in the order of the columns."""
    if not parts:
        return [to_columns(path, layout.placement) for path in scores[0]]
    dtype, positions = full_precision(), np.concatenate([part.positions for part in parts])
    sums = [keras.layers.Add(dtype=dtype)(own) if len(own) > 1 else own[0] for own in scores]
    sums = [reshaped(x, (math.prod(x.shape[1:]) // units, units)) for x in sums]
    x = keras.layers.Concatenate(1, dtype=dtype)(sums) if len(sums) > 1 else sums[0]
    shape = (math.prod(layout.shape) // layout.channels, len(positions))
    return [to_columns(x, Wiring(positions, np.arange(len(positions)), shape=shape))]


def _rename(ends: list[Tensor], others: list[Tensor], suffix: str) -> None:
    """Adds a suffix to the name of each layer that leads to `ends` and not to `others`."""

    def layers(tensors: list[Tensor]) -> set[keras.Layer]:
        found = set()
        while tensors:
            if (layer := tensors.pop()._keras_history.operation) not in found:
                found.add(layer)
                tensors += keras.tree.flatten(layer.input)
        return found

    for layer in layers(list(ends)) - layers(list(others)):
        layer.name += suffix
