"""The ways to standardise a path's features before its head."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import keras
import numpy as np
from scipy import sparse

from keras_geo.ensemble._features import Features, Table, Tensor
from keras_geo.ensemble._ridge import Head
from keras_geo.ensemble._targets import Matrix
from keras_geo.models._scaling import Standardize


class Scaling(NamedTuple):
    """Standardises the tensor `source`, into the flat `tensor`."""

    source: Tensor
    tensor: Tensor
    mean: Matrix
    scale: Matrix

    @staticmethod
    def measured(features: Features, kind: str) -> Scaling:
        """Measures the features. A column that is constant here is ignored.

        "each" divides a column by its own deviation, and "common" all by the same number. "soft"
        adds the median deviation to a column's own, so that nearly silent ones are not amplified,
        and "firm" a tenth of it.
        """
        mean, deviation = features.measure()
        varied = deviation[deviation > 0] if deviation.any() else np.ones(1)
        typical = np.median(varied)
        scale = {
            "each": deviation + typical * 1e-9,
            "firm": deviation + typical / 10,
            "soft": (deviation + typical) / 2,
            "common": np.full_like(deviation, np.sqrt(np.mean(varied**2))),
        }[kind]
        scale, x = np.where(deviation > 0, scale, np.inf), features.tensor
        flat = x if len(x.shape) == 2 else keras.layers.Flatten("channels_last")(x)
        return Scaling(x, Standardize(mean, scale)(flat), mean, scale)

    def table(self, values: Table) -> Table:
        """Standardises values of `source`. Sparse ones are not centred, and so stay sparse."""
        if sparse.issparse(values):
            return sparse.csr_array(values * (1 / self.scale).astype(np.float32))
        table = values - self.mean.astype(np.float32)
        table /= self.scale.astype(np.float32)
        return table

    def head(self, fitted: Head, table: Table) -> Head:
        """Turns a head that was fitted to `table` into one that reads `tensor`."""
        offset = (self.mean / self.scale) @ fitted.kernel if sparse.issparse(table) else 0
        return Head(fitted.kernel.astype(np.float32), fitted.bias + offset)


def plausible_scalings(features: Features, *, first: bool) -> Iterator[str]:
    """Yields the kinds that differ enough on these columns to be worth a try."""
    deviation = features.measure().scale
    low, high = np.quantile(deviation[deviation > 0], [0.05, 0.95]) if deviation.any() else (1, 1)
    yield "soft"
    if high > 2 * low:
        yield "common"
    if first and deviation.any() and deviation.max() > 10 * deviation[deviation > 0].min():
        yield "each"
