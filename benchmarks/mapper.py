"""Mapper beside giotto-tda's stock pipeline and KeplerMapper, at one lens and one cover.

The stock pipeline needs the versions that the `mapper` extra installs.
"""

import kmapper
from gtda.mapper import CubicalCover, make_mapper_pipeline
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import keras_geo as kg
from benchmarks import timing
from benchmarks.tables import modules

ROWS, INTERVALS, OVERLAP = 100, 10, 0.3


def ours(X):
    return kg.from_mapper(X, resolution=INTERVALS, overlap=OVERLAP, cover="uniform")


def giotto(X):
    cover = CubicalCover(n_intervals=INTERVALS, overlap_frac=OVERLAP)
    pipeline = make_mapper_pipeline(filter_func=PCA(2), cover=cover)
    return pipeline.fit_transform(StandardScaler().fit_transform(X).T)


def kepler(X):
    points = StandardScaler().fit_transform(X).T
    cover = kmapper.Cover(INTERVALS, OVERLAP)
    return kmapper.KeplerMapper().map(PCA(2).fit_transform(points), points, cover=cover)


def main():
    timing.print_machine()
    table = []
    for contender in (ours, giotto, kepler):
        contender(modules(ROWS, 300)[0])
    for columns in (12_000, 32_000):
        X = modules(ROWS, columns)[0]
        own, *peers = (timing.seconds(contender, X) for contender in (ours, giotto, kepler))
        table.append([f"{columns:,}", f"{own:.2f}", *(f"{s:.1f} ({s / own:.1f}x)" for s in peers)])
    timing.print_table(["Columns", "keras_geo, s", "giotto-tda, s", "KeplerMapper, s"], table)


if __name__ == "__main__":
    main()
