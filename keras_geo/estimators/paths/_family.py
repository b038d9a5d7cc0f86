"""What a family of paths is."""

from abc import ABC, abstractmethod
from typing import Any

from keras_geo.estimators._search import Search
from keras_geo.estimators._signals import Signals
from keras_geo.linear import Candidate
from keras_geo.preprocessing import COMMON, FLOORED, Features

Tensor = Any

# Screening thousands of filter features pays for its time up to this many rows.
_SCREENED_ROWS = 250


class Family(ABC):
    """Proposes features of one kind to a search, where they suit its geometry and its data."""

    @abstractmethod
    def run(self, search: Search) -> None: ...


class FilterFamily(Family):
    """A family whose features come from fixed filters along lines and circles."""

    scaling = FLOORED
    """How features of the whole row are scaled."""

    @abstractmethod
    def features(self, signals: Signals) -> dict[str, Tensor]:
        """Returns `(batch, nodes, channels)` tensors by name, or none where they do not suit."""

    def is_main(self, name: str) -> bool:
        """Whether features of the whole row, with this name, are worth random features too."""
        return False

    def finish(self, features: Features) -> Features:
        """Adds any layer that depends on the features' values in the training rows."""
        return features

    def run(self, search: Search) -> None:
        factors = search.layout.geometry.factors
        if search.options.paths == "plain" or not any(factor.is_ordered for factor in factors):
            return
        if not (tensors := self.features(search.signals)):
            return
        found = search.signals.source.reach(list(tensors.values()))
        for name, features in zip(tensors, map(self.finish, found), strict=True):
            in_place = features.tensor.shape[1] > 1
            kind, nodes = COMMON if in_place else self.scaling, name.replace(" ", "_")
            candidate = Candidate.of(name, features, kind, nodes=nodes)
            if search.promises(candidate):
                if len(search.training.scores) <= _SCREENED_ROWS:
                    search.screened(candidate)
                if in_place or (self.is_main(name) and not search.is_few_labels):
                    search.random_features(candidate)
