"""Mapper beside giotto-tda's stock pipeline and KeplerMapper, on the cover that it chooses.

The stock pipeline needs the versions that the `mapper` extra installs.
"""

import time

import kmapper
import numpy as np
from gtda.mapper import CubicalCover, make_mapper_pipeline
from sklearn.cluster import DBSCAN
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import keras_geo as kg
from benchmarks import timing
from benchmarks.tables import modules

ROWS, OVERLAP = 100, 0.3
CLUSTERERS = {
    "its default": None,
    "DBSCAN by correlation": DBSCAN(0.4, min_samples=3, metric="correlation"),
}


def giotto(points, intervals, clusterer):
    """Returns the size of each node that is not noise."""
    cover = CubicalCover(n_intervals=intervals, overlap_frac=OVERLAP)
    graph = make_mapper_pipeline(cover=cover, clusterer=clusterer).fit_transform(points)
    return [len(v["node_elements"]) for v in graph.vs if v["partial_cluster_label"] >= 0]


def kepler(points, intervals, clusterer):
    lens, cover = PCA(2).fit_transform(points), kmapper.Cover(intervals, OVERLAP)
    graph = kmapper.KeplerMapper().map(lens, points, cover=cover, clusterer=clusterer)
    return list(map(len, graph["nodes"].values()))


def rows(columns):
    X, mapper = (
        modules(ROWS, columns)[0],
        kg.Mapper(cover="uniform", overlap=OVERLAP, max_nodes=None),
    )
    own = timing.seconds(lambda: mapper.fit(X).geometry_.neighbors())
    yield [f"{columns:,}", "keras_geo", "its default", mapper.geometry_.num_nodes, f"{own:.1f}", ""]
    points = normalize((X - X.mean(axis=0)).T.astype(np.float64))
    for peer, name in ((giotto, "giotto-tda"), (kepler, "KeplerMapper")):
        for kind, clusterer in CLUSTERERS.items():
            start = time.perf_counter()
            nodes = len(peer(points, mapper.resolution_, clusterer))
            seconds = time.perf_counter() - start
            yield ["", name, kind, nodes, f"{seconds:.1f}", f"{seconds / own:.1f}x"]


def main():
    timing.print_machine()
    kg.from_mapper(modules(ROWS, 100)[0])
    header = ["Columns", "Library", "Clusterer", "Nodes", "Seconds", "Of ours"]
    timing.print_table(header, rows(12_000))


if __name__ == "__main__":
    main()
