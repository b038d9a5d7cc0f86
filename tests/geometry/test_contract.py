"""What every geometry promises."""

import pickle

import networkx
import numpy as np
import pytest
from hypothesis import given
from scipy.sparse import csgraph
from scipy.spatial import distance

import keras_geo as kg
from tests.support import cloud, dense, grouped_columns, masks, normal, pathways, star

MAKERS = {
    "line": lambda: kg.Line(7),
    "single node": lambda: kg.Line(1),
    "radius past the ends": lambda: kg.Line(3, radius=9),
    "uneven line": lambda: kg.Line.from_positions([5, 1, 2, 3.5, 40, 41, 42, 42, 90]),
    "circle": lambda: kg.Circle(9, radius=2),
    "circle of two": lambda: kg.Circle(2),
    "cylinder": lambda: kg.Grid(5, 4, periodic=(True, False)),
    "star": lambda: star(30),
    "no edges": lambda: kg.Graph(np.zeros((4, 4))),
    "two hops": lambda: kg.Graph(networkx.gnm_random_graph(30, 28, seed=0), hops=2),
    "named edges": lambda: kg.Graph.from_edges([("a", "b", 2.0), ("c", "d"), ("b", "e")]),
    "points": lambda: cloud(60),
    "points by radius": lambda: cloud(60, radius=0.4),
    "coincident points": lambda: kg.Points(np.zeros((20, 3))),
    "one point": lambda: cloud(1),
    "sphere": lambda: kg.Sphere(lat=normal(30) * 20, lon=normal(30, seed=1) * 200),
    "metric space": lambda: kg.MetricSpace(distance.squareform(distance.pdist(normal(25, 3)))),
    "mesh": lambda: kg.Mesh(normal(6, 3), [[0, 1, 2], [1, 2, 3], [2, 3, 4]]),
    "klein bottle": lambda: kg.KleinBottle(6, 8),
    "groups": pathways,
    "mapper": lambda: kg.from_mapper(grouped_columns(30, 6, 25)),
    "neighbours": lambda: kg.from_neighbors(grouped_columns(30, 3, 9), num_neighbors=3),
    "channels x line": lambda: kg.Channels(3) * kg.Line(6),
    "blocks": lambda: kg.Line(7) + kg.Channels(2) + kg.Grid(3, 4) + star(5),
    "blocks of sets x circle": lambda: (pathways() + kg.Line(3)) * kg.Circle(4),
    "points x line": lambda: cloud(12) * kg.Line(5),
    "circle x groups x star": lambda: kg.Circle(3) * pathways() * star(4),
}


@pytest.fixture(params=MAKERS.values(), ids=MAKERS)
def make(request):
    return request.param


def levels(geometry):
    """Yields each level with the next and their pooling, until nothing is left to merge."""
    while True:
        coarse, pooling = geometry.coarsen()
        yield geometry, coarse, pooling
        if coarse.num_nodes == geometry.num_nodes:
            return
        geometry = coarse


def assert_sound_levels(geometry):
    for fine, coarse, pooling in levels(geometry):
        near, parents = dense(fine.neighbors()) > 0, dense(pooling) > 0
        assert near.shape == (fine.num_nodes,) * 2
        assert near.diagonal().all()
        assert (near == near.T).all()
        assert near.sum() == fine.neighbors().num_edges
        assert fine.neighbors().edges.taps is not None
        assert parents.shape == (fine.num_nodes, coarse.num_nodes)
        assert coarse.num_nodes <= fine.num_nodes
        assert parents.any(axis=0).all()
        assert parents.any(axis=1).all()


def test_every_level_has_symmetric_neighbours_and_a_whole_pooling(make):
    assert_sound_levels(make())


@given(masks())
def test_any_graph_has_sound_levels_and_keeps_its_parts(mask):
    graph = kg.Graph(mask[: min(mask.shape), : min(mask.shape)])
    assert_sound_levels(graph)
    assert_same_parts(graph)


def assert_same_parts(geometry):
    for fine, coarse, pooling in levels(geometry):
        count, parts = csgraph.connected_components(fine.neighbors().to_scipy())
        coarse_count, coarse_parts = csgraph.connected_components(coarse.neighbors().to_scipy())
        inputs, outputs = pooling.edges[:2]
        assert len(set(zip(parts[inputs], coarse_parts[outputs], strict=True))) == count
        assert coarse_count == count
    assert coarse.num_nodes == count


def test_connected_parts_stay_connected_or_features_stay_members(make):
    geometry = make()
    if geometry.membership is None:
        assert geometry.input_shape == geometry.shape
        assert_same_parts(geometry)
        return
    for level, _, _ in levels(geometry):
        members = dense(level.membership)
        assert members.shape == (np.prod(level.input_shape), level.num_nodes)
        assert members.any(axis=0).all()
        assert members.any(axis=1).all()


def test_is_an_immutable_value(make):
    geometry = make()
    assert geometry == make() == pickle.loads(pickle.dumps(geometry))
    assert hash(geometry) == hash(make())
    assert geometry != kg.Line(1234)
    assert geometry.coarsen() == make().coarsen()
    with pytest.raises(AttributeError, match="immutable"):
        geometry.shape = (3,)
    with pytest.raises(ValueError, match="read-only"):
        geometry.neighbors().edges.inputs[0] = 0


def test_a_product_joins_what_both_factors_join(make):
    a, b = make(), kg.Circle(4)
    product = a * b
    assert (product.shape, product.input_shape) == ((*a.shape, 4), (*a.input_shape, 4))
    expected = np.kron(dense(a.neighbors()), dense(b.neighbors()))
    np.testing.assert_array_equal(dense(product.neighbors()), expected)
    expected = np.kron(dense(a.coarsen()[1]), dense(b.coarsen()[1]))
    np.testing.assert_array_equal(dense(product.coarsen()[1]), expected)


def test_makes_a_network_of_any_depth(make):
    geometry = make()
    model = kg.build_model(geometry, 4, num_classes=3, channels=2, seed=0)
    probabilities = np.asarray(model(normal(2, *geometry.input_shape)))
    np.testing.assert_allclose(probabilities.sum(axis=1), [1, 1], rtol=1e-5)


@pytest.mark.parametrize(
    "make", [*MAKERS.values(), lambda: kg.discover(normal(200, 20).cumsum(axis=1), np.zeros(200))]
)
def test_a_saved_geometry_comes_back_whole(make, tmp_path):
    geometry = make()
    kg.save(geometry, tmp_path / "geometry.kgeo")
    loaded = kg.load(tmp_path / "geometry.kgeo")
    assert (loaded, repr(loaded)) == (geometry, repr(geometry))
    assert vars(loaded).keys() == vars(geometry).keys()
    np.testing.assert_equal(loaded.coords, geometry.coords)
    assert [(a.neighbors(), p) for a, _, p in levels(loaded)] == [
        (a.neighbors(), p) for a, _, p in levels(geometry)
    ]


def test_pictures_show_each_node_and_each_edge(make):
    geometry = make()
    nodes, mask = kg.plot.geometry(geometry).axes
    assert np.isfinite(nodes.collections[1].get_offsets()).all()
    assert len(nodes.collections[1].get_offsets()) == geometry.num_nodes
    np.testing.assert_array_equal(mask.images[0].get_array(), dense(geometry.neighbors()) > 0)
    drawn = [len(axes.collections[1].get_offsets()) for axes in kg.plot.levels(geometry).axes]
    assert drawn == [level.num_nodes for level, _, _ in levels(geometry)][:4]
