"""Tries the paths that suit the data and the geometry, and scores each on held-out rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from keras_geo.ensemble._features import FIXED, Features, Table, Tensor, dense, fixed
from keras_geo.ensemble._filters import ALL_PATTERNS, filter_features
from keras_geo.ensemble._layout import Layout
from keras_geo.ensemble._preprocessing import DERIVATIVES, Steps, plausible_steps, preprocess
from keras_geo.ensemble._ridge import Head, Ridge
from keras_geo.ensemble._scalings import Scaling, plausible_scalings
from keras_geo.ensemble._signals import Signals
from keras_geo.ensemble._targets import Matrix, Sample
from keras_geo.geometry import Wiring
from keras_geo.geometry._regions import compose, first_region, regions
from keras_geo.layers import MaskedDense, Pooling

_SCREENINGS = (1, 2, 4)
_COMPONENTS = 256
_PROJECTION_WEIGHTS = 8_000_000
_FEW_ROWS = 500
"""Up to this many rows every path is cheap. Above it, the less promising are left out."""
_PROMISING = 1.6
_DENSE_VALUES = 50_000_000
_LOCAL_NODES = 256
_LOCAL_WEIGHTS = 1_000_000


class Options(NamedTuple):
    """What an estimator's parameters ask of the search."""

    steps: Steps | None
    paths: str
    width: float
    progress: Callable[[str], object]


class Path(NamedTuple):
    """Fixed layers from the input to a flat tensor, and a head fitted to it."""

    name: str
    geometric: bool
    scaling: Scaling
    head: Head
    screening: int
    zero: float | None
    penalty: float
    held_out: Matrix
    curve: dict[float, float]
    """The held-out loss at each penalty that was tried."""
    nodes: Nodes | None

    @property
    def loss(self) -> float:
        return self.curve.get(self.penalty, 0.0)


class Nodes(NamedTuple):
    """A path's values on the geometry, which can serve as derived features."""

    name: str
    tensor: Tensor


class _Scaled(NamedTuple):
    """Features that are ready for a head, as the standardised `table`."""

    name: str
    geometric: bool
    source: Features
    scaling: Scaling
    table: Table
    nodes: Nodes | None
    is_hidden: bool = False
    """Whether they are the units of a dense layer."""


class Search:
    """Collects paths. They keep their weights and not their features, so memory stays small."""

    def __init__(
        self,
        sample: Sample,
        layout: Layout,
        options: Options,
        random: np.random.Generator,
        zero: float | None,
    ) -> None:
        self._zero = zero
        self._sample, self._layout, self._options, self._random = sample, layout, options, random
        self._few = len(sample.scores) <= _FEW_ROWS
        self._paths: list[Path] = []
        self._best_geometric = math.inf
        """The least loss of a geometric path without a dense layer."""

    def run(self, columns: Features) -> list[Path]:
        given, lattice = self._options.steps, self._layout.geometry.is_lattice
        choices = [given] if given is not None else plausible_steps(columns.values, self._layout)
        ranked = self._try_columns(columns, choices)
        # Filters take their own differences, and scaling a row would hide its size from them.
        steps = choices[0] if lattice else ranked[0]
        columns = preprocess(columns, steps, self._layout)
        self._try_means(columns, steps)
        if self._options.paths != "plain":
            if not lattice:
                self._try_local(columns, steps)
            if any(factor.is_lattice for factor in self._layout.geometry.factors):
                self._try_filters(columns)
        return self._paths

    def _try_columns(self, columns: Features, choices: list[Steps]) -> list[Steps]:
        """Tries each preprocessing and scaling, and returns the steps from the best."""
        losses = {}
        for steps in choices:
            features = preprocess(columns, steps, self._layout)
            for scaling in plausible_scalings(features, first=steps == choices[0]):
                scaled = self._columns(features, steps, scaling)
                losses[steps, scaling] = self._linear(scaled).loss
                if self._few:
                    self._elaborate(scaled)
        ranked = sorted(losses, key=losses.__getitem__)
        for steps, scaling in [] if self._few else ranked[:2]:
            features = preprocess(columns, steps, self._layout)
            self._elaborate(self._columns(features, steps, scaling))
        return [steps for steps, _ in ranked]

    def _columns(self, features: Features, steps: Steps, scaling: str) -> _Scaled:
        name = ", ".join(("columns", *steps, f"{scaling} scale"))
        return _scale(features, scaling, name, not set(steps).isdisjoint(DERIVATIVES))

    def _elaborate(self, scaled: _Scaled) -> None:
        if scaled.geometric or self._options.paths != "geometric":
            self._screened(scaled)
            self._dense(scaled)

    def _try_means(self, columns: Features, steps: Steps) -> None:
        """Tries the mean of each node's features, at levels about four times apart."""
        geometry = self._layout.geometry
        x = self._on_geometry(columns)
        size, room, chosen = math.prod(geometry.input_shape), _room(columns), []
        for level, region in enumerate(regions(geometry)):
            named = not level and geometry.membership is not None
            if (named or 2 <= region.shape[1] <= size / 3.5) and region.shape[1] <= room:
                size = region.shape[1]
                chosen.append((level, Pooling(region)(x)))
            if len(chosen) == (4 if self._few else 2):
                break
        if not chosen:
            chosen = [(level, Pooling(_at_most(region, room))(x))] if size > room else [(0, x)]
        for (level, _), means in zip(chosen, columns.reach([y for _, y in chosen]), strict=True):
            name = ", ".join((f"means at level {level}", *steps))
            nodes = Nodes(f"level{level}", means.tensor) if level == chosen[0][0] else None
            scaled = _scale(means, "soft", name, True, nodes)
            if self._promises(scaled) and self._few and self._options.paths != "plain":
                self._screened(scaled)
                self._dense(scaled)

    def _try_local(self, columns: Features, steps: Steps) -> None:
        """Tries a wide layer in which each node reads its own features, or its neighbours'."""
        geometry = self._layout.geometry
        _, region = first_region(geometry, _LOCAL_NODES)
        wiring = region if region.num_edges > region.shape[1] else geometry.neighbors()
        wiring = _at_most(wiring, _room(columns))
        x = self._on_geometry(columns)
        count = min(self._width() / wiring.shape[1], _LOCAL_WEIGHTS / wiring.num_edges)
        layer = MaskedDense(wiring, math.ceil(count), activation="relu", **FIXED)
        kernel = self._random.normal(size=(wiring.num_edges, x.shape[2], layer.channels or 1))
        kernel /= np.sqrt(x.shape[2] * wiring.degrees[wiring.edges.outputs])[:, None, None]
        bias = self._random.normal(0, 0.5, (wiring.shape[1], kernel.shape[2]))
        local = columns.reach([fixed(layer, x.shape[1:], kernel, bias)(x)])[0]
        self._linear(_scale(local, "common", ", ".join(("local layer", *steps)), True))

    def _try_filters(self, columns: Features) -> None:
        signals = Signals(columns, self._layout, self._random, self._options.width)
        for tensors in filter_features(signals):
            found = signals.source.reach(list(tensors.values()))
            for name, features in zip(tensors, found, strict=True):
                nodes = Nodes(name.replace(" ", "_"), features.tensor)
                in_place = features.tensor.shape[1] > 1
                scaled = _scale(features, "common" if in_place else "firm", name, True, nodes)
                if not self._promises(scaled):
                    continue
                if len(self._sample.scores) <= _FEW_ROWS / 2:
                    self._screened(scaled)
                if in_place or name == ALL_PATTERNS:
                    self._dense(scaled)

    def _promises(self, scaled: _Scaled) -> bool:
        """Tries the plain head, and says whether it is near enough the best to build on."""
        loss = self._linear(scaled).loss
        return loss <= _PROMISING * self._best_geometric

    def _on_geometry(self, columns: Features) -> Tensor:
        scaling = "common" if self._layout.geometry.is_lattice else "soft"
        return self._layout.place(Scaling.measured(columns, scaling).tensor)

    def _width(self) -> int:
        return math.ceil(self._options.width * np.clip(4 * len(self._sample.scores), 2048, 6144))

    def _linear(self, scaled: _Scaled, zero: float | None = None) -> Path:
        return self._fit(scaled, Ridge(scaled.table, self._sample._replace(zero=zero)), 0, zero)

    def _fit(self, scaled: _Scaled, ridge: Ridge, screening: int, zero: float | None) -> Path:
        name = f"{scaled.name}, screened {screening}" if screening else scaled.name
        name = name if zero is None else f"{name}, root of the target"
        self._options.progress(name)
        penalty, held_out, curve = ridge.search(screening)
        head = scaled.scaling.head(ridge.solve(penalty, screening), scaled.table)
        path = Path(
            name,
            scaled.geometric,
            scaled.scaling,
            head,
            screening,
            zero,
            penalty,
            held_out,
            curve,
            scaled.nodes,
        )
        self._paths.append(path)
        if scaled.geometric and not scaled.is_hidden:
            self._best_geometric = min(self._best_geometric, path.loss)
        return path

    def _screened(self, scaled: _Scaled) -> None:
        rows, size = scaled.table.shape
        if not self._sample.splits or size < max(8, rows / 8):
            return
        best = next(path.loss for path in self._paths if path.name == scaled.name)
        ridge = Ridge(scaled.table, self._sample)
        for screening in _SCREENINGS:
            loss = self._fit(scaled, ridge, screening, None).loss
            # On few rows, noise can hide the gain of a mild screening but not of a strong one.
            if loss > best * (1 + 10 / rows):
                break
            best = min(best, loss)

    def _dense(self, scaled: _Scaled) -> None:
        """Tries a wide random layer on the features' main directions."""
        if not self._sample.splits:
            return
        table, x, seed = scaled.table, scaled.scaling.tensor, int(self._random.integers(2**31))
        count = min(_COMPONENTS, *table.shape, max(16, _PROJECTION_WEIGHTS // table.shape[1]))
        sizes, directions = _main_directions(table, count, seed)
        # Leaning a little towards the strong directions spends fewer units on noise.
        leaning = (sizes / max(sizes[0], 1e-30)) ** 0.125
        spread = max(np.linalg.norm(sizes * leaning) / math.sqrt(table.shape[0]), 1e-6)
        x = dense(directions.T * (leaning / spread).astype(np.float32), np.zeros(count))(x)
        kernel = self._random.standard_normal((count, self._width()), np.float32)
        x = dense(kernel, self._random.normal(size=kernel.shape[1:]), activation="relu")(x)
        name = f"{scaled.name}, dense layer"
        hidden = scaled.source.reach([x])[0]
        scaled = _scale(hidden, "common", name, scaled.geometric, scaled.nodes)._replace(
            is_hidden=True
        )
        self._linear(scaled)
        if self._zero is not None:
            self._linear(scaled, zero=self._zero)


def _room(columns: Features) -> int:
    """Returns how many dense columns may be made, so that sparse rows stay small."""
    return max(columns.values.size, _DENSE_VALUES) // columns.values.shape[0]


def _at_most(wiring: Wiring, count: int) -> Wiring:
    """Merges runs of outputs, if there are over `count`."""
    outputs = wiring.shape[1]
    if outputs <= count:
        return wiring
    return compose(wiring, Wiring.from_parents(np.arange(outputs) * count // outputs))


def _main_directions(table: Table, count: int, seed: int) -> tuple[NDArray, NDArray]:
    """Returns the largest singular values and their right vectors."""
    if sparse.issparse(table) or not table.shape[0] <= min(_FEW_ROWS, table.shape[1] / 4):
        return randomized_svd(table, count, n_iter=1, random_state=seed)[1:]
    squares, vectors = np.linalg.eigh((table @ table.T).astype(float))
    sizes = np.sqrt(np.maximum(squares[::-1][:count], 1e-7 * squares[-1] + 1e-30))
    return sizes, (vectors[:, ::-1][:, :count] / sizes).T.astype(table.dtype) @ table


def _scale(
    features: Features, kind: str, name: str, geometric: bool, nodes: Nodes | None = None
) -> _Scaled:
    scaling = Scaling.measured(features, kind)
    return _Scaled(name, geometric, features, scaling, scaling.table(features.values), nodes)
