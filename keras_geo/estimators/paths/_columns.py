"""Paths on the columns themselves."""

from functools import partial

from keras_geo.estimators._search import Search
from keras_geo.estimators.paths._family import Family
from keras_geo.linear import Candidate


class Columns(Family):
    """Ridge after each plausible preprocessing and scaling. Of many rows, two go further."""

    def run(self, search: Search) -> None:
        losses = search.on_columns(search.options.steps, partial(_extend, search))
        # Filters take their own differences, and scaling a row would hide its size from them.
        is_ordered = search.layout.geometry.is_ordered
        search.steps = next(iter(losses)) if is_ordered else min(losses, key=losses.__getitem__)


def _extend(search: Search, candidate: Candidate) -> None:
    if candidate.geometric or search.options.paths != "geometric":
        search.screened(candidate)
        search.reweighted(candidate)
        if not search.is_few_labels or candidate.source.tensor is search.pool.tensor:
            search.random_features(candidate)
