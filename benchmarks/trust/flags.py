"""The share of ordinary and of faulty new rows whose unfamiliarity is above 1, in per cent."""

import numpy as np
import pandas as pd

from benchmarks import timing
from benchmarks.trust import sets


def faults(train, new):
    random, axes = np.random.default_rng(0), tuple(range(1, new.ndim))
    lowest = min(train.min(), new.min())
    return {
        "Ordinary": new,
        "Times 1,000": new * 1000,
        "Over 1,000": new / 1000,
        "Times 10": new * 10,
        "Logged": np.log(new) if lowest > 0 else np.log1p(new - lowest),
        "Flat": np.zeros_like(new) + new.mean(axes, keepdims=True),
        "Reversed": new[..., ::-1],
        "Mostly empty": np.where(random.random(new.shape) < 0.7, np.nan, new),
        "Mostly zero": np.where(random.random(new.shape) < 0.7, 0, new),
        "Noise": random.normal(train.mean(0), train.std(0), new.shape),
    }


def rates(data):
    train, test = data.split(500, seed=0)
    # The paths have no part in the unfamiliarity, so the cheapest serve.
    estimator = data.estimator(paths="plain", preprocessing=None, width=0.01, random_state=0)
    data.fit(estimator, train)
    return {
        name: 100 * np.mean(estimator.unfamiliarity(rows[: 400 if name == "Ordinary" else 100]) > 1)
        for name, rows in faults(data.X[train], data.X[test]).items()
    }


def main():
    found = {
        (data.kind, data.name): rates(data)
        for data in sets.load(sets.parser(__doc__).parse_args())
        if data.kind != "forecasts"
    }
    table = pd.DataFrame(found).T
    by_kind = table.groupby(level=0, sort=False)
    timing.print_table(["Data", *table], table.droplevel(0).round(1).itertuples())
    means = by_kind.mean().round(1).assign(Sets=by_kind.size())
    timing.print_table(["Mean over sets", *means], means.itertuples())


if __name__ == "__main__":
    main()
