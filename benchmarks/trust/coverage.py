"""How many new rows the 90% intervals and sets cover, and their size beside MAPIE's."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold

import keras_geo as kg
from benchmarks import timing
from benchmarks.trust import sets

COLUMNS = ["Data", "Kind", "Rows", "Covered, %", "Size", "MAPIE covered, %", "MAPIE's size"]


def judge(found, y, classes):
    """Returns the per cent covered, and the mean width or number of classes."""
    if classes is None:
        lower, upper = found.T
        return 100 * np.mean((lower <= y) & (y <= upper)), np.mean(upper - lower)
    return 100 * np.mean(np.sum(found & (classes == y[:, None]), 1)), np.mean(found.sum(1))


def with_mapie(data, estimator, train, test):
    """MAPIE's default cross-conformal methods: five folds, with CV+ or the LAC score."""
    from mapie.classification import CrossConformalClassifier
    from mapie.regression import CrossConformalRegressor

    X, y = data.X.reshape(len(data.X), -1), data.y
    kind, folds = (
        (CrossConformalRegressor, KFold)
        if data.is_quantity
        else (CrossConformalClassifier, StratifiedKFold)
    )
    peer = kind(clone(estimator), 0.9, cv=folds(5, shuffle=True, random_state=0), random_state=0)
    peer.fit_conformalize(X[train], y[train])
    predict = peer.predict_interval if data.is_quantity else peer.predict_set
    return predict(X[test])[1][..., 0]


def run(data, rows, seed, compares):
    train, test = data.split(rows, seed)
    estimator = data.fit(data.estimator(random_state=seed), train)
    predict = estimator.predict_interval if data.is_quantity else estimator.predict_set
    y, classes = data.y[test], getattr(estimator, "classes_", None)
    peer = [np.nan] * 2
    if compares and data.groups is None and data.kind != "forecasts":
        peer = judge(with_mapie(data, estimator, train, test), y, classes)
    return [data.name, data.kind, len(train), *judge(predict(data.X[test]), y, classes), *peer]


def main():
    parser = sets.parser(__doc__)
    parser.add_argument("--rows", type=int, default=40, help="the most training rows")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--kinds", nargs="+", help="such as spectra or series; by default all")
    parser.add_argument("--mapie", action="store_true", help="takes seven times as long")
    options, found = parser.parse_args(), []
    warnings.simplefilter("ignore", kg.UnfamiliarRowsWarning)

    def lines():
        for data in sets.load(options):
            # With fewer than five rows of a class, folds lack it and new rows have unseen classes.
            fits = data.is_quantity or 5 * len(np.unique(data.y)) <= options.rows
            for seed in options.seeds * (fits and data.kind in (options.kinds or [data.kind])):
                found.append(run(data, options.rows, seed, options.mapie))
                yield [*found[-1][:3], *(f"{value:.3g}" for value in found[-1][3:])]

    timing.print_table(COLUMNS, lines())
    table = pd.DataFrame(found, columns=COLUMNS)
    table["Size over MAPIE's"] = table.pop("Size") / table.pop("MAPIE's size")
    both = pd.concat([table, table.assign(Kind="all")]).groupby("Kind", sort=False)
    means = both.mean(numeric_only=True).round(2).assign(Fits=both.size())
    timing.print_table(["Mean over fits", *means], means.itertuples())


if __name__ == "__main__":
    main()
