"""Do groups of features resist overfitting? One column gives away the label, in training only."""

from functools import partial

import numpy as np
from sklearn.preprocessing import StandardScaler

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import study


def made_up():
    """Twenty groups of 20 correlated columns. Three of the groups' signals set the label."""
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(2_300, 20))
    X = np.repeat(signals, 20, axis=1) + rng.normal(size=(2_300, 400))
    y = signals[:, :3].sum(axis=1) + rng.normal(size=2_300) > 0
    rows = study.Rows(X.astype("float32"), y.astype(int))
    return rows.take(slice(300)), rows.take(slice(300, None))


def with_column(rows, scaler, size, *, leaks):
    """Standardises the columns and appends the labels as +-`size`: shuffled, unless it `leaks`."""
    labels = rows.y if leaks else np.random.default_rng(0).permutation(rows.y)
    X = np.column_stack([scaler.transform(rows.X), size * (2 * labels - 1)])
    return study.Rows(X.astype("float32"), rows.y)


def errors(train, test):
    """Returns the test errors by network and seed, and the planted column's smallest node."""
    geometry, classes = kg.from_mapper(train.X), int(train.y.max()) + 1
    plain = {"membership": "mean", "linear_path": False, "blocks": "plain"}
    networks = {
        "Dense": partial(study.dense_network, train.X, (128, 32), classes),
        "Mapper node means": partial(kg.build_model, geometry, 2, num_classes=classes, **plain),
    }
    results = {}
    for name, make in networks.items():
        runs = study.tuned_runs(make, *study.hold_out(train), epochs=30)
        results[name] = np.array([study.error(run.model, test) for run in runs])
    inputs, nodes = geometry.membership.edges[:2]
    return results, geometry.membership.degrees[nodes[inputs == inputs.max()]].min()


def main():
    folder = study.data_folder(__doc__)
    tables = {"made up": made_up(), **{n: study.load(folder, n) for n in ("arcene", "pcmac")}}
    table = []
    for data, (train, test) in tables.items():
        plant, results = partial(with_column, scaler=StandardScaler().fit(train.X)), []
        for size, leaks in ((1, False), (1, True), (10, True)):
            rows = plant(train, size=size, leaks=leaks), plant(test, size=size, leaks=False)
            results.append(errors(*rows))
        (clean, _), (weak, _), (strong, node) = results
        for name, base in clean.items():
            cells = map(study.spread, (base, weak[name] - base, strong[name] - base))
            table.append([data, name, *cells, node if "Mapper" in name else ""])
    header = ["Table", "Network", "Error, %", "Rise, size 1", "Rise, size 10", "Leak's node"]
    timing.print_table(header, table)


if __name__ == "__main__":
    main()
