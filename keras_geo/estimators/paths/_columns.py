"""Paths on the columns themselves."""

from keras_geo.estimators._search import Search
from keras_geo.estimators.paths._family import Family
from keras_geo.linear import Candidate
from keras_geo.preprocessing import preprocess


class Columns(Family):
    """Ridge after each plausible preprocessing and scaling. Of many rows, two go further."""

    def run(self, search: Search) -> None:
        layout, losses = search.layout, {}
        for steps, candidate in search.on_columns(search.options.steps):
            losses[steps, candidate.scaling.kind] = search.linear(candidate)
            if search.is_small:
                _extend(search, candidate)
        ranked = sorted(losses, key=losses.__getitem__)
        for steps, kind in [] if search.is_small else ranked[:2]:
            features = preprocess(search.columns, steps, layout)
            _extend(search, Candidate.of_columns(features, steps, kind))
        # Filters take their own differences, and scaling a row would hide its size from them.
        search.steps = next(iter(losses))[0] if layout.geometry.is_ordered else ranked[0][0]


def _extend(search: Search, candidate: Candidate) -> None:
    if candidate.geometric or search.options.paths != "geometric":
        search.screened(candidate)
        search.random_features(candidate)
