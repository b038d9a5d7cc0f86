"""Paths on the columns themselves."""

from typing import Any

from keras_geo._data import measure
from keras_geo.estimators._search import Candidate, Search
from keras_geo.estimators.paths._family import Family
from keras_geo.preprocessing import (
    DERIVATIVES,
    Features,
    Steps,
    plausible_scalings,
    plausible_steps,
    preprocess,
)


class Columns(Family):
    """Ridge after each plausible preprocessing and scaling. Of many rows, two go further."""

    def run(self, search: Search) -> None:
        given, layout = search.options.steps, search.layout
        choices = [given] if given is not None else plausible_steps(search.columns.values, layout)
        losses = {}
        for steps in choices:
            features = preprocess(search.columns, steps, layout)
            statistics = measure(features.values)
            for kind in plausible_scalings(statistics, with_unit=steps == choices[0]):
                candidate = _candidate(features, steps, kind, statistics=statistics)
                losses[steps, kind] = search.linear(candidate)
                if search.is_small:
                    _extend(search, candidate)
        ranked = sorted(losses, key=losses.__getitem__)
        for steps, kind in [] if search.is_small else ranked[:2]:
            _extend(search, _candidate(preprocess(search.columns, steps, layout), steps, kind))
        # Filters take their own differences, and scaling a row would hide its size from them.
        search.steps = choices[0] if layout.geometry.is_ordered else ranked[0][0]


def _candidate(features: Features, steps: Steps, kind: str, **options: Any) -> Candidate:
    name, geometric = (
        f"columns ({', '.join((*steps, kind))})",
        not set(steps).isdisjoint(DERIVATIVES),
    )
    return Candidate.of(name, features, kind, geometric=geometric, bounded=True, **options)


def _extend(search: Search, candidate: Candidate) -> None:
    if candidate.geometric or search.options.paths != "geometric":
        search.screened(candidate)
        search.random_features(candidate)
