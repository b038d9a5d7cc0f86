import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA

import keras_geo as kg
from tests.support import dense, grouped_columns, normal, run_python


def nodes(geometry):
    return [frozenset(np.flatnonzero(node).tolist()) for node in dense(geometry.membership).T]


def all_levels(geometry):
    coarse = geometry.coarsen()[0]
    return [geometry] if coarse == geometry else [geometry, *all_levels(coarse)]


def assert_keeps_every_column(geometry):
    for level in all_levels(geometry):
        assert frozenset.union(*nodes(level)) == set(range(geometry.input_shape[0]))
        assert all(nodes(level))


@pytest.mark.skipif(sklearn.__version__ != "1.3.2", reason="giotto-tda's pipeline needs 1.3.2")
@pytest.mark.parametrize("kind", ["uniform", "balanced"])
@pytest.mark.parametrize("noisy", [False, True])
def test_nodes_and_edges_equal_those_of_giottos_pipeline(kind, noisy):
    from gtda import mapper

    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    X = normal(8, 2) @ [np.cos(angles), np.sin(angles)] + 0.03 * normal(8, 300, seed=1)
    clusterer = DBSCAN(eps=0.4, min_samples=3) if noisy else mapper.FirstSimpleGap()
    if noisy:
        X[:, :3] += 2 * normal(8, 3, seed=2)
    graph = mapper.make_mapper_pipeline(
        filter_func=PCA(2),
        cover=mapper.CubicalCover(kind=kind, n_intervals=4, overlap_frac=0.3),
        clusterer=clusterer,
    ).fit_transform(X.T)
    theirs = [frozenset(members.tolist()) for members in graph.vs["node_elements"]]
    real = [label != -1 for label in graph.vs["partial_cluster_label"]]
    expected = [node for node, keep in zip(theirs, real, strict=True) if keep]
    links = {
        frozenset((theirs[a], theirs[b])) for a, b in graph.get_edgelist() if real[a] and real[b]
    }
    clustered = frozenset.union(*expected)
    assert (len(clustered) < 300) == noisy

    geometry = kg.from_mapper(
        X, metric="euclidean", lens=PCA(2), resolution=4, cover=kind, clusterer=clusterer
    )
    ours = [node & clustered for node in nodes(geometry)]
    assert set(ours) - {frozenset()} == set(expected)
    pairs = zip(*geometry.neighbors().edges[:2], strict=True)
    assert {frozenset((ours[a], ours[b])) for a, b in pairs if ours[a] != ours[b]} == {
        link for link in links if len(link) == 2
    }
    assert len(links) > 8
    assert_keeps_every_column(geometry)


def test_unrelated_columns_are_kept_and_kept_apart():
    geometry = kg.from_mapper(np.hstack([grouped_columns(50, 2, 20), normal(50, 3, seed=5)]))
    assert_keeps_every_column(geometry)
    assert {frozenset([column]) for column in (40, 41, 42)} <= set(nodes(geometry))


@pytest.mark.parametrize("metric", ["correlation", "cosine", "euclidean"])
def test_no_node_mixes_groups_at_any_scale(metric):
    X = grouped_columns(300, 3, 20)
    found = nodes(kg.from_mapper(X, metric=metric))
    assert len(found) >= 3
    assert all(len({column // 20 for column in node}) == 1 for node in found)
    assert set(nodes(kg.from_mapper(X * 1_000, metric=metric))) == set(found)


@pytest.mark.parametrize("metric", ["hamming", lambda a, b: np.abs(a - b).sum()])
def test_other_metrics_find_groups_of_binary_columns(metric):
    found = nodes(kg.from_mapper(grouped_columns(200, 3, 15) > 0, metric=metric))
    assert all(len({column // 15 for column in node}) == 1 for node in found)
    assert max(map(len, found)) >= 10


@pytest.mark.parametrize(
    "clusterer",
    [None, DBSCAN(min_samples=5), KMeans(5, n_init=1), AgglomerativeClustering()],
    ids=repr,
)
def test_boxes_too_small_to_cluster_still_make_nodes(clusterer):
    X = normal(30, 6)
    geometry = kg.from_mapper(X, resolution=10, clusterer=clusterer)
    assert_keeps_every_column(geometry)
    assert np.isfinite(kg.build_model(geometry, 2)(X)).all()


@given(st.integers(2, 12), st.integers(1, 40), st.integers(0, 5), st.integers(0, 5))
def test_constant_and_repeated_columns_are_kept(rows, columns, constant, repeated):
    X = normal(rows, columns)
    geometry = kg.from_mapper(np.hstack([X, np.ones((rows, constant)), X[:, :repeated]]))
    assert_keeps_every_column(geometry)
    members = dense(geometry.membership)
    np.testing.assert_array_equal(members[columns + constant :], members[:columns][:repeated])


def test_neighbours_and_pooling_follow_shared_columns():
    geometry = kg.from_mapper(np.cumsum(normal(40, 300), axis=1), resolution=8)
    coarse, pooling = geometry.coarsen()
    fine_members, coarse_members = dense(geometry.membership), dense(coarse.membership)
    assert 1 < coarse.num_nodes < geometry.num_nodes < geometry.neighbors().num_edges
    assert (dense(geometry.neighbors()) == (fine_members.T @ fine_members > 0)).all()
    assert (dense(pooling) == fine_members.T @ coarse_members).all()


def test_the_target_lens_separates_columns_by_their_correlation_with_y():
    y = np.arange(60) % 2
    X = normal(60, 40) + np.outer(y, np.repeat([3, -3], 20))
    assert all(
        max(node) < 20 or min(node) >= 20 for node in nodes(kg.from_mapper(X, y, lens="target"))
    )


def test_a_geometry_keeps_the_names_and_none_of_the_data():
    frame = pd.DataFrame(grouped_columns(2_000, 2, 5), columns=list("abcdefghij"))
    geometry = kg.from_mapper(frame)
    assert geometry.feature_names == tuple("abcdefghij")
    assert len(pickle.dumps(geometry)) < 3_000


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[1, 2], [np.inf, 3]], {}, "inf in row 1 of column 0"),
        ([1, 2, 3], {}, "Reshape your data"),
        (np.ones((5, 4)), {}, "constant"),
        (np.eye(4), {"metric": "corr"}, "cannot be 'corr'"),
        (np.eye(4), {"overlap": 30}, "`overlap` is 30"),
        (np.eye(4), {"lens": "target"}, "Pass y"),
        (np.eye(4), {"metric": "hamming", "clusterer": DBSCAN()}, "precomputed"),
    ],
)
def test_bad_input_is_explained(X, options, message):
    with pytest.raises(ValueError, match=message):
        kg.from_mapper(X, **options)


def test_a_missing_extra_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "gtda.mapper", None)
    with pytest.raises(ImportError, match=r"pip install \"\.\[mapper\]\""):
        kg.from_mapper(np.eye(4))


@pytest.mark.slow
def test_a_hundred_thousand_columns_fit_in_four_gigabytes():
    code = """
import resource, numpy as np, keras_geo as kg
geometry = kg.from_mapper(np.random.default_rng(0).normal(size=(20, 100_000)))
print(len(np.unique(geometry.membership.edges.inputs)))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    columns, kilobytes = map(int, run_python(code).split())
    assert columns == 100_000
    assert kilobytes < 4_000_000
