"""What a learned geometry gives: the tables of docs/learning.md."""

import argparse
import warnings
from pathlib import Path

import keras
import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

import keras_geo as kg
from benchmarks import planted, timing
from benchmarks.networks import TABLES, read

IMAGES = "mnist15k"
LABELS = {"tox171": 40, "prostate_ge": 24, "arcene": 40, "isolet": 104, "pcmac": 100, IMAGES: 100}


def folds(arguments, name):
    """Yields training rows and labels, then test rows and labels. Images are permuted."""
    data, X, y = read(arguments.data / f"{name}.npz")
    if name == IMAGES:
        X = shuffled(X.reshape(len(X), -1), seed=0)
    for test in [data["test"]] if "test" in data else [data["fold"] == k for k in range(5)]:
        keras.backend.clear_session()
        yield X[~test], y[~test], X[test], y[test]


def shuffled(X, seed=1):
    return X[:, np.random.default_rng(seed).permutation(X.shape[1])]


def error(predicted, y):
    return 100 * np.mean(predicted != y)


def by_set(arguments, names, measure):
    """Yields a row for each set, of the means over its folds, and then one for the five tables."""
    found = {}
    for name in (name for name in names if name in (arguments.sets or [name])):
        found[name] = np.mean([measure(name, *fold) for fold in folds(arguments, name)], axis=0)
        yield name, *(f"{value:.2f}" for value in found[name])
    if found.keys() >= set(TABLES):
        yield "Five tables", *(f"{v:.2f}" for v in np.mean([found[n] for n in TABLES], axis=0))


def modules(arguments):
    yield "Modules", "Rows", "Nodes", "Adjusted Rand index", "Links found", "False links"
    for name, links, count in (("circle", planted.circle(12), 12), ("tree", planted.tree(15), 15)):
        for rows in (60, 200, 500):
            X, truth = planted.linked_modules(links, count, rows=rows)
            geometry = kg.from_mapper(X)
            found, true = planted.links_between(geometry, truth), set(map(frozenset, links))
            index = adjusted_rand_score(truth, planted.owners(geometry))
            yield (
                *(f"{count} in a {name}", rows, geometry.num_nodes, f"{index:.2f}"),
                *(f"{len(found & true)} of {len(true)}", len(found - true)),
            )


def summary(arguments):
    """Compares the nodes of two random draws, each of four fifths of the rows.

    Their members are compared by the adjusted Rand index, and their values by the median
    correlation of a node's mean with the most similar one of the other draw.
    """
    yield "Table", "Columns", "Nodes", "Edges", "Same members", "Same values", "Shuffled"
    for name in (*TABLES, "septic_aki"):
        X, random = read(arguments.data / f"{name}.npz")[1], np.random.default_rng(0)
        geometry = kg.from_mapper(X)
        pair = [kg.from_mapper(random.permutation(X)[: len(X) * 4 // 5]) for _ in range(2)]
        scores = [adjusted_rand_score(*map(planted.owners, pair))]
        z = np.nan_to_num(StandardScaler().fit_transform(X))
        first = normalize(z @ pair[0].loadings, axis=0)
        for table in (z, shuffled(z)):
            second = normalize(table @ pair[1].loadings, axis=0)
            scores.append(np.median(np.abs(first.T @ second).max(axis=1)))
        edges = (geometry.neighbors().num_edges - geometry.num_nodes) // 2
        yield name, X.shape[1], geometry.num_nodes, edges, *(f"{score:.2f}" for score in scores)


def pathways(arguments):
    """The share of pairs of proteins in one node that have a pathway of up to 50 in common."""
    yield "Nodes", "Pairs that share a pathway, %", "Shuffled", "Most in 1,000 shuffles"
    data, X, _ = read(arguments.data / "septic_aki.npz")
    lines = (arguments.data / "raw" / "septic_aki_reactome.gmt").read_text().splitlines()
    sets = np.array([np.isin(data["feature_names"], line.split("\t")[2:]) for line in lines]) * 1.0
    sets = sets[sets.sum(axis=1) <= 50]
    known, geometry = sets.any(axis=0), kg.from_mapper(X)
    shares, random = (sets.T @ sets > 0)[known][:, known], np.random.default_rng(0)

    def share(owners):
        return 100 * shares[np.triu(owners[:, None] == owners, 1)].mean()

    for _ in range(3):
        owners = planted.owners(geometry)[known]
        chance = [share(random.permutation(owners)) for _ in range(1_000)]
        yield (
            geometry.num_nodes,
            *(f"{value:.1f}" for value in (share(owners), np.mean(chance), max(chance))),
        )
        geometry = geometry.coarsen()[0]


def means(arguments):
    yield "Error, %", "Network of node means", "Shuffled columns"

    def measure(name, X, y, new, truth):
        geometry = kg.from_mapper(X)
        options = {"num_classes": y.max() + 1, "membership": "mean"}
        for rows, test in ((X, new), (shuffled(X), shuffled(new)))[: 1 + arguments.controls]:
            keras.utils.set_random_seed(0)
            model = kg.build_model(geometry, 2, adapt_to=(rows, y), **options)
            model.fit(rows, y, epochs=10, verbose=0)
            yield error(np.argmax(model(test), axis=1), truth)

    yield from by_set(arguments, TABLES, lambda *fold: list(measure(*fold)))


def labelled(arguments):
    """With all labels; and the rise in error when 30% of the test rows' columns are missing."""
    yield "Error, %", "All columns", "Rise with NaN", "Rise with means", "Shuffled columns"

    def measure(name, X, y, new, truth):
        estimator = kg.GeoClassifier(random_state=0).fit(X, y)
        new, truth, random = new[:2_000], truth[:2_000], np.random.default_rng(0)
        whole, draws = error(estimator.predict(new), truth), max(1, 500 // len(new))
        # Twenty sets of columns are dead, each for a run of rows.
        dead = random.random((20, X.shape[1])) < 0.3
        dead = dead[np.arange(draws * len(new)) // max(1, draws * len(new) // 20) % 20]
        yield whole
        for fill in (np.nan, X.mean(axis=0)):
            rows = np.where(dead, fill, np.tile(new, (draws, 1)))
            yield error(estimator.predict(rows), np.tile(truth, draws)) - whole
        if arguments.controls:
            twin = kg.GeoClassifier(estimator.geometry_, random_state=0).fit(shuffled(X), y)
            yield error(twin.predict(shuffled(new)), truth)

    yield from by_set(arguments, (*TABLES, IMAGES), lambda *fold: list(measure(*fold)))


def unlabeled(arguments):
    """The test rows are not among the unlabelled ones."""
    yield "Error, %", "Labelled rows alone", "With `unlabeled`", "Components and ridge", "Shuffled"

    def measure(name, X, y, new, truth):
        X, others, y, _ = train_test_split(
            X, y, train_size=LABELS[name], stratify=y, random_state=0
        )
        new, truth = new[:2_000], truth[:2_000]
        for extra in (None, others):
            estimator = kg.GeoClassifier(random_state=0).fit(X, y, unlabeled=extra)
            yield error(estimator.predict(new), truth)
        steps = make_pipeline(StandardScaler(), PCA(64, random_state=0))
        steps.fit(np.vstack([X, others]))
        ridge = RidgeClassifierCV(np.logspace(-1, 6, 15)).fit(steps.transform(X), y)
        yield error(ridge.predict(steps.transform(new)), truth)
        if arguments.controls:
            twin = kg.GeoClassifier(estimator.geometry_, random_state=0)
            twin.fit(shuffled(X), y, unlabeled=shuffled(others))
            yield error(twin.predict(shuffled(new)), truth)

    yield from by_set(arguments, LABELS, lambda *fold: list(measure(*fold)))


PARTS = {part.__name__: part for part in (modules, summary, pathways, means, labelled, unlabeled)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of .npz files")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sets", nargs="+", help="only the sets with these names")
    parser.add_argument("--controls", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", kg.UnfamiliarRowsWarning)
    timing.print_machine()
    for name in arguments.parts:
        rows = PARTS[name](arguments)
        timing.print_table(next(rows), rows)


if __name__ == "__main__":
    main()
