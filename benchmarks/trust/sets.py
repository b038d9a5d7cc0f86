"""The data sets of these benchmarks, and their splits."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import keras_geo as kg
from benchmarks import timing


class Data(NamedTuple):
    name: str
    kind: str
    X: Any
    y: Any
    groups: Any = None

    def estimator(self, **options):
        shape, kind = self.X.shape[1:], kg.GeoRegressor if self.is_quantity else kg.GeoClassifier
        geometry = "neighbors" if self.kind in ("counts", "tables") else kg.Line(shape[-1])
        geometry = kg.Channels(shape[0]) * geometry if len(shape) > 1 else geometry
        return kind(geometry, time_ordered=self.kind == "forecasts", **options)

    @property
    def is_quantity(self):
        return self.y.dtype.kind == "f"

    def split(self, rows, seed):
        """Returns up to `rows` random training rows, and up to 400 test rows.

        At least a quarter are test rows. They come from other groups, or follow in time.
        """
        random, count = np.random.default_rng(seed), len(self.X)
        rows, order = min(rows, count * 3 // 4), random.permutation(count)
        if self.kind == "forecasts":
            order = np.arange(random.integers(max(count - rows - 400, 1)), count)
        elif self.groups is not None:
            names = np.unique(self.groups)
            is_test = np.isin(self.groups[order], random.permutation(names)[: len(names) // 4])
            return order[~is_test][:rows], order[is_test][:400]
        return order[:rows], order[rows : rows + 400]

    def fit(self, estimator, rows):
        groups = None if self.groups is None else self.groups[rows]
        return estimator.fit(self.X[rows], self.y[rows], groups=groups)


def parser(description):
    found = argparse.ArgumentParser(description=description)
    found.add_argument("data", type=Path, help="the folder of .npz files")
    found.add_argument("--every", type=int, default=1, help="takes every nth set of series")
    timing.print_machine()
    return found


def load(options):
    folder = options.data
    paths = {
        "spectra": [*sorted(folder.glob("spectra/*.npz")), folder / "nirsoil.npz"],
        "series": sorted(folder.glob("series/*.npz"))[:: options.every],
        "multichannel": [
            *sorted(folder.glob("multichannel/*.npz")),
            *(folder / f"{name}.npz" for name in ("eeg_alcohol", "ssvep")),
        ],
        "counts": [folder / "pcmac.npz"],
        "tables": [folder / f"{name}.npz" for name in ("tox171", "prostate_ge", "arcene")],
    }
    for kind, own in paths.items():
        for path in own:
            data = np.load(path)
            yield Data(path.stem, kind, data["X"].astype("float32"), data["y"], data.get("groups"))
    counts = pd.read_csv(folder / "raw/GSE96870_counts_cerebellum.csv", index_col=0).T
    sheet = pd.read_csv(folder / "raw/GSE96870_coldata_cerebellum.csv", index_col="sample")
    labels = pd.factorize(sheet["infection"][counts.index])[0]
    yield Data("GSE96870", "counts", counts.to_numpy("float32"), labels)
    for name in ("molene", "los_loop"):
        # The first sensor's next reading, from its last 24.
        readings = np.load(folder / f"{name}.npz")["X"][:, 0].astype("float32")
        windows = np.lib.stride_tricks.sliding_window_view(readings, 25)
        yield Data(name, "forecasts", windows[:, :-1], windows[:, -1])
