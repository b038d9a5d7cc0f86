"""The ridge solution that a network's linear path starts at."""

from functools import partial
from typing import Any

import keras
import numpy as np
from sklearn.metrics import euclidean_distances

from keras_geo._backend import float32, full_precision
from keras_geo._data import RowPlan, Rows, plan_rows
from keras_geo.geometry import Layout, blocks_of
from keras_geo.linear import (
    Candidate,
    Labels,
    LinearSearch,
    Quantities,
    blend,
    join_blocks,
    steerable,
)
from keras_geo.networks._data import TrainingData
from keras_geo.networks._heads import Brake
from keras_geo.networks._task import Task
from keras_geo.preprocessing import COMMON, UNIT, Features, Steps, filled_columns, flatten
from keras_geo.ridge import Head, Matrix, Ridge, limit_threads

Tensor = Any

# In training, a step moves the path's output by about this many learning rates of its error.
_REACH = 10
# Along a line, steps can hide a row's size or level. The local layers get them only if ridge
# explains half of the targets with them, and gains a tenth by them.
_USEFUL, _GAIN = 0.5, 0.9
# A class that the rows lack starts at most this far below the others, so it can still be learned.
_LOGIT_RANGE = 10
# Up to this many rows, the local layers count for less unless a kernel cuts ridge's loss so much.
_FEW_ROWS, _GAIN_SHOWN, _LEAST_TRUST = 2_000, 0.1, 0.25


class RidgeStart:
    """Chooses preprocessing and fits a linear map, as the estimators do, on inner splits.

    Attributes:
        columns: The flat columns, with missing values filled in.
    """

    def __init__(self, inputs: Tensor, data: TrainingData, task: Task) -> None:
        rows, y = data.table.rows, data.y
        assert y is not None
        y = y.astype(np.intp) if task.classes else y
        random = np.random.default_rng(0)
        plan: RowPlan = data.plan or plan_rows(
            rows, y, np.ones(len(y)), None, random, time_ordered=False
        )
        self._targets = Labels(y, task.classes) if task.classes else Quantities(y, plan.rows)
        self._training, self._statistics = self._targets.training_set(plan), task.statistics
        with float32():
            self.columns = filled_columns(inputs, rows[plan.sample], data.layout)
        self._search = LinearSearch(self.columns, self._training, data.layout)
        self._best: tuple[float, Rows] = np.inf, None

    def on_columns(self, given: list[Steps | None]) -> list[Steps | None]:
        """Fits heads to the columns, and returns the steps for each block's local layers."""
        chosen: list[Steps | None] = []

        def explore(columns: Features, layout: Layout, search: Any = None) -> LinearSearch:
            search = search or LinearSearch(columns, self._training, layout)
            losses = search.on_columns(given[len(chosen)], partial(self._extend, search))
            first, best = next(iter(losses)), min(losses, key=losses.__getitem__)
            helps = losses[best] < min(_USEFUL * self._guess, _GAIN * losses[first])
            chosen.append(best if helps or not layout.geometry.is_ordered else first)
            return search

        with float32(), limit_threads(len(self._training.scores)):
            if len(given) == 1:
                explore(self.columns, self._search.layout, self._search)
            else:
                for candidate in join_blocks(self._search, explore):
                    self._extend(self._search, candidate)
        return chosen

    @property
    def shrinks(self) -> bool:
        """Whether the best head so far is one that does not give all columns the same variance."""
        best = min(self._search.paths, key=lambda path: path.tuned.loss, default=None)
        return best is not None and best.scaling.kind != UNIT

    def on_features(self, x: Tensor) -> None:
        """Fits heads to a tensor that was made from `columns`, in place of any earlier ones."""
        self._search.paths.clear()
        with float32():
            candidate = Candidate.of("features", self.columns.reach([flatten(x)])[0], COMMON)
            self._best = self._search.linear(candidate), candidate.table

    def linear_path(self) -> tuple[Tensor, Brake]:
        """Returns the blend of the heads as one layer's output, and the brake on the others."""
        paths, training = self._search.paths, self._training
        shares = blend([path.tuned.held_out for path in paths], training)
        held_out = np.tensordot(shares, [path.tuned.held_out for path in paths], 1)
        gains, offsets = self._targets.calibrate(held_out, training, len(paths))
        offsets = np.maximum(offsets, offsets.max() - _LOGIT_RANGE)
        if self._statistics is not None and (own := self._targets.statistics):
            # Ridge weighs repeated rows instead of counting them, so its scores have other units.
            mean, scale = self._statistics.mean.ravel(), self._statistics.scale.ravel()
            gains, offsets = own.scale / scale, (own.mean - mean) / scale
        kernels: dict[Tensor, Any] = {}
        with float32():
            for path, share in zip(paths, shares, strict=True):
                if share:
                    x = path.scaling.tensor
                    kernels[x] = kernels.get(x, 0) + share * path.head.kernel
        if len(kernels) > 1:
            x = keras.layers.Concatenate(dtype=full_precision())(list(kernels))
        bias = shares @ [path.head.bias for path in paths]
        head = Head(np.vstack(list(kernels.values())) * gains, bias * gains + offsets)
        error = self._targets.typical_error(held_out, training)
        return steerable(x, head, _REACH * error, "linear_path"), Brake(
            error, self._trust(held_out)
        )

    def _trust(self, held_out: Matrix) -> float:
        """Returns how far to believe what the local layers will add to these held-out scores.

        On few rows they learn ridge's residuals by heart. That does harm where the target is
        linear, which shows in an RBF kernel that adds nothing. Along a line or a grid they also see
        patterns that no such kernel does, so there ridge must explain nearly everything too.
        """
        training, table = self._training, self._best[1]
        if not training.splits or table.shape[0] > _FEW_ROWS:
            return 1.0
        distances = euclidean_distances(table.astype(float), squared=True)
        kernel = np.exp(-distances / (4 * distances.mean() + 1e-30))
        with limit_threads(len(kernel)):
            root = np.linalg.cholesky(kernel + 1e-7 * np.eye(len(kernel)))
            both = [held_out, Ridge(root, training).tune().held_out]
        linear = training.loss(held_out) + 1e-30
        gain = 1 - training.loss(np.tensordot(blend(both, training), both, 1)) / linear
        doubt = float(np.clip(1 - gain / _GAIN_SHOWN, 0, 1))
        blocks = blocks_of(self._search.layout)
        if any(factor.is_ordered for block in blocks for factor in block.layout.geometry.factors):
            doubt *= max(1 - linear / self._guess, 0) ** 8
        return 1 - (1 - _LEAST_TRUST) * doubt

    @property
    def _guess(self) -> float:
        training = self._training
        return training.loss(np.average(training.scores, 0, training.weights)) + 1e-30

    def _extend(self, search: LinearSearch, candidate: Candidate) -> None:
        loss = next(path.tuned.loss for path in search.paths if path.name == candidate.name)
        self._best = min(self._best, (loss, candidate.table), key=lambda pair: pair[0])
        search.screened(candidate)
        search.reweighted(candidate)
