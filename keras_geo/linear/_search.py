"""Fits ridge heads to features, and scores them on held-out rows.

A path is a stack of layers with fixed weights, from the input to a ridge head.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from scipy import sparse

from keras_geo._backend import full_precision
from keras_geo._data import Rows, Statistics, measure
from keras_geo.geometry import Layout
from keras_geo.preprocessing import (
    DERIVATIVES,
    SHRUNK,
    Features,
    Scaling,
    Steps,
    dense,
    plausible_scalings,
    plausible_steps,
    preprocess,
)
from keras_geo.ridge import Head, ReweightedRidge, Ridge, TrainingSet, Tuned

Tensor = Any

FEW_ROWS = 500
_SCREENINGS = (1, 2, 4)


class Candidate(NamedTuple):
    """Features that are ready for a head, as the standardised `table`."""

    name: str
    geometric: bool
    source: Features
    scaling: Scaling
    table: Rows
    nodes: Nodes | None

    @staticmethod
    def of(
        name: str,
        features: Features,
        kind: str,
        *,
        geometric: bool = True,
        nodes: str | None = None,
        bounded: bool = False,
        statistics: Statistics | None = None,
    ) -> Candidate:
        """Standardises features. If `nodes` names them, `transform` may give them."""
        statistics = statistics or measure(features.values)
        scaling = Scaling.of(features.tensor, statistics, kind, bounded=bounded)
        named = Nodes(nodes, features.tensor) if nodes else None
        return Candidate(name, geometric, features, scaling, scaling.table(features.values), named)

    @staticmethod
    def of_columns(
        features: Features, statistics: Statistics, steps: Steps, kind: str
    ) -> Candidate:
        """Standardises the columns after `steps`."""
        name = f"columns ({', '.join((*steps, kind))})"
        geometric = not set(steps).isdisjoint(DERIVATIVES)
        return Candidate.of(
            name, features, kind, geometric=geometric, bounded=True, statistics=statistics
        )


class Nodes(NamedTuple):
    """A path's values on the geometry, which can serve as derived features."""

    name: str
    tensor: Any


class Path(NamedTuple):
    """A candidate's layers and its head. It keeps no features, so memory stays small."""

    name: str
    geometric: bool
    scaling: Scaling
    nodes: Nodes | None
    screening: int
    zero: float | None
    tuned: Tuned
    head: Head
    doubt: float = 0.0
    """How much more evidence than usual a blend asks for before it gives the path a share."""


class LinearSearch:
    """The training rows, and the ways to fit a head to features of them.

    Attributes:
        pool: The flat columns, with missing values filled in: on the training rows, and then on
            any unlabelled ones, which take part in preprocessing and scaling.
        is_small: Whether the rows are so few that every path is cheap.
        paths: Those that have been fitted.
    """

    def __init__(
        self,
        columns: Features,
        training: TrainingSet,
        layout: Layout,
        progress: Callable[[str], object] = lambda name: None,
    ) -> None:
        self.pool, self.training, self.layout = columns, training, layout
        self._progress, self._best_geometric = progress, math.inf
        self.is_small = len(training.scores) <= FEW_ROWS
        self.paths: list[Path] = []

    def on_columns(
        self, given: Steps | None, extend: Callable[[Candidate], object]
    ) -> dict[Steps, float]:
        """Fits the columns under each plausible scaling, after any steps if none are `given`.

        `extend` builds on each candidate or, of many rows, on the best two.

        Returns:
            The least loss of each sequence of steps, in the order in which they were tried.
        """
        choices = plausible_steps(self.pool.values, self.layout) if given is None else [given]
        losses = {}
        for steps in choices:
            features, statistics = self._after(steps)
            for kind in plausible_scalings(statistics, with_unit=steps == choices[0]):
                candidate = Candidate.of_columns(features, statistics, steps, kind)
                losses[steps, kind] = self.linear(candidate)
                if self.is_small:
                    extend(candidate)
        for steps, kind in [] if self.is_small else sorted(losses, key=losses.__getitem__)[:2]:
            extend(Candidate.of_columns(*self._after(steps), steps, kind))
        return {s: min(loss for (own, _), loss in losses.items() if own == s) for s in choices}

    def labelled(self, features: Features) -> Features:
        """Leaves the unlabelled rows out of features of the `pool`."""
        return features._replace(values=features.values[: len(self.training.scores)])

    def _after(self, steps: Steps) -> tuple[Features, Statistics]:
        features = preprocess(self.pool, steps, self.layout)
        return self.labelled(features), measure(features.values)

    def linear(self, candidate: Candidate) -> float:
        """Fits a plain head, and returns its held-out loss."""
        loss = self._fit(candidate, Ridge(candidate.table, self.training))
        if candidate.geometric:
            self._best_geometric = min(self._best_geometric, loss)
        return loss

    def screened(self, candidate: Candidate) -> None:
        """After `linear`, weights the features by ever higher powers of their correlation."""
        rows, size = candidate.table.shape
        # With far more rows than features, ridge finds the relevant ones by itself.
        if not self.training.splits or size < max(8, rows / 8):
            return
        best = next(path.tuned.loss for path in self.paths if path.name == candidate.name)
        ridge = Ridge(candidate.table, self.training)
        for screening in _SCREENINGS:
            loss = self._fit(candidate, ridge, screening)
            if candidate.geometric:
                self._best_geometric = min(self._best_geometric, loss)
            # On few rows, noise can hide the gain of a mild screening but not of a strong one.
            if loss > best * (1 + 10 / rows):
                break
            best = min(best, loss)

    def reweighted(self, candidate: Candidate) -> None:
        """On a few spectra, fits a head that keeps only the bands that matter to a quantity."""
        layout, training = self.layout, self.training
        suits = layout.is_sequence and self.is_small and not sparse.issparse(candidate.table)
        if (
            suits
            and training.splits
            and not training.has_classes
            and candidate.scaling.kind == SHRUNK
        ):
            ridge = ReweightedRidge(candidate.table, training, smooth=layout.placement is None)
            self._fit(candidate._replace(name=f"{candidate.name}, in selected bands"), ridge)

    def _fit(
        self, candidate: Candidate, ridge: Ridge, screening: int = 0, zero: float | None = None
    ) -> float:
        name, geometric, _, scaling, table, nodes = candidate
        name += f", weighted by correlation^{screening}" * bool(screening)
        name += ", fitted to the root of the target" * (zero is not None)
        self._progress(name)
        tuned = ridge.tune(screening)
        head = scaling.head(ridge.solve(tuned.penalty, screening), not sparse.issparse(table))
        self.paths.append(Path(name, geometric, scaling, nodes, screening, zero, tuned, head))
        return tuned.loss


def steerable(x: Tensor, head: Head, reach: float, name: str) -> Tensor:
    """Applies a fitted head as a trainable layer, which further training cannot wreck.

    Adam moves each weight by about its learning rate, and thousands of such moves add up. So the
    inputs are scaled down until a step moves an output by at most about `reach` times that rate.
    """
    gain, dtype = reach / x.shape[1], full_precision()
    x = keras.layers.Rescaling(gain, name=f"{name}_inputs", dtype=dtype)(x)
    return dense(head.kernel / gain, head.bias, name=name, trainable=True, dtype=dtype)(x)
