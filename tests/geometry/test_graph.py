import networkx
import numpy as np
import pandas as pd
import pytest

import keras_geo as kg
from tests.support import cloud, dense, star


def test_hops_reach_as_far_as_shortest_paths_and_are_the_taps():
    graph = networkx.gnm_random_graph(40, 50, seed=1)
    hops = networkx.floyd_warshall_numpy(graph)
    wiring = kg.Graph(graph, hops=3).neighbors()
    assert (dense(wiring) == (hops <= 3)).all()
    np.testing.assert_array_equal(wiring.edges.taps, hops[wiring.edges[:2]])


def test_every_form_of_input_gives_the_same_graph():
    names, edges = list("abcd"), [("c", "a"), ("b", "c")]
    matrix = np.zeros((4, 4))
    matrix[2, 0] = matrix[1, 2] = 1
    expected = kg.Graph(matrix, feature_names=names)
    frame = pd.DataFrame(matrix, names, names)
    assert kg.Graph(frame) == kg.Graph(frame.iloc[::-1]) == expected
    assert kg.Graph.from_edges(edges, feature_names=names) == expected
    assert kg.Graph.from_edges(pd.DataFrame(edges), feature_names=names) == expected
    assert kg.Graph(networkx.DiGraph(edges), feature_names=names) == expected


def test_numbered_nodes_are_columns_whatever_their_order_of_mention():
    edges = [(2, 0), (1, 2)]
    for graph in (kg.Graph.from_edges(edges), kg.Graph(networkx.Graph(edges))):
        assert graph.neighbors().degrees.tolist() == [2, 2, 3]


def test_edges_to_unknown_names_are_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="'z'"):
        graph = kg.Graph.from_edges([("a", "b"), ("b", "z")], feature_names=["a", "b", "c"])
    assert graph.neighbors().degrees.tolist() == [2, 2, 1]


def test_the_strongest_edges_merge_first():
    graph = kg.Graph.from_edges([(0, 1, 1), (1, 2, 9), (2, 3, 1), (3, 0, 9)])
    assert np.flatnonzero(dense(graph.coarsen()[1])[:, 0]).tolist() == [0, 3]


def test_a_hub_does_not_stall_coarsening():
    assert star(1_000).coarsen()[0].num_nodes == 500


def test_coarse_nodes_are_of_similar_size():
    geometry, sizes = cloud(4_000), np.ones(4_000)
    for _ in range(5):
        geometry, pooling = geometry.coarsen()
        sizes = sizes @ pooling.to_scipy()
    assert 100 <= len(sizes) <= 200
    assert sizes.max() < 2 * np.median(sizes)
    assert np.quantile(sizes, 0.1) > np.median(sizes) / 2


@pytest.mark.parametrize(
    ("adjacency", "message"),
    [
        (np.ones((5, 2)), r"shape \(5, 2\).*from_edges"),
        ([[0, -1], [1, 0]], r"adjacency\[0, 1\]` is -1"),
        ([[0, np.nan], [1, 0]], r"adjacency\[0, 1\]` is nan"),
        (pd.DataFrame(np.eye(2), ["a", "b"], ["a", "c"]), "same names"),
    ],
)
def test_a_bad_adjacency_is_explained(adjacency, message):
    with pytest.raises(ValueError, match=message):
        kg.Graph(adjacency)


def test_a_frames_nodes_are_matched_to_the_features_by_name():
    frame = pd.DataFrame([[0, 1, 0], [1, 0, 0], [0, 0, 0]], list("abc"), list("abc"))
    assert kg.Graph(frame, feature_names=list("cdab")).neighbors().degrees.tolist() == [1, 1, 2, 2]


def test_column_numbers_may_be_floats_of_any_width():
    edges = [[2, 0, 0.5], [0, 1, 1]]
    assert kg.Graph.from_edges(np.array(edges, "float32")) == kg.Graph.from_edges(edges)
