import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance
from sklearn.metrics.pairwise import haversine_distances

import keras_geo as kg
from tests.support import dense, normal


def nearest_mask(distances, count):
    chosen = distances.argsort(axis=1).argsort(axis=1) <= count
    return chosen | chosen.T


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "cosine"])
def test_points_and_their_distance_table_find_the_brute_force_neighbours(metric):
    points = normal(70, 3)
    table = distance.squareform(distance.pdist(points, metric))
    for options, expected in [
        ({"num_neighbors": 4}, nearest_mask(table, 4)),
        ({"radius": 0.7}, table <= 0.7),
    ]:
        assert (dense(kg.Points(points, metric=metric, **options).neighbors()) == expected).all()
        assert (dense(kg.MetricSpace(table, **options).neighbors()) == expected).all()


def test_the_sphere_measures_great_circles_over_the_poles_and_the_date_line():
    lat, lon = np.random.default_rng(0).uniform([-90, -180], [90, 180], (80, 2)).T
    degrees = np.degrees(haversine_distances(np.radians(np.column_stack([lat, lon]))))
    assert (dense(kg.Sphere(lat=lat, lon=lon, radius=40).neighbors()) == (degrees <= 40)).all()
    assert (dense(kg.Sphere(lat=lat, lon=lon).neighbors()) == nearest_mask(degrees, 8)).all()


def test_taps_are_rings_of_growing_distance():
    points = normal(100, 2)
    inputs, outputs, _, taps = kg.Points(points).neighbors().edges
    lengths = np.linalg.norm(points[inputs] - points[outputs], axis=1)
    assert set(taps) == {0, 1, 2, 3}
    for tap in range(3):
        assert lengths[taps == tap].max() < lengths[taps == tap + 1].min()


def test_a_mesh_joins_the_sides_of_a_face_and_not_its_diagonals():
    square = kg.Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 1, 2, 3]])
    assert (dense(square.neighbors()) == dense(kg.Circle(4).neighbors())).all()


def test_frames_name_the_features():
    frame = pd.DataFrame({"lat": [1, 2], "lon": [3, 4]}, ["Brest", "Molene"])
    assert kg.Points(frame).feature_names == ("Brest", "Molene")
    assert kg.Sphere(lat=frame.lat, lon=frame.lon).feature_names == ("Brest", "Molene")


def test_the_triangle_inequality_is_checked_only_on_request():
    table = [[0, 1, 5], [1, 0, 1], [5, 1, 0]]
    assert kg.MetricSpace(table).num_nodes == 3
    with pytest.raises(ValueError, match=r"\[0, 2\]` is 5.*triangle"):
        kg.MetricSpace(table, check_triangle=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kg.MetricSpace([[0, 2], [1, 0]]), r"\[0, 1\]` is 2.*symmetric"),
        (lambda: kg.MetricSpace([[0, -1], [-1, 0]]), r"\[0, 1\]` is -1"),
        (lambda: kg.MetricSpace([[0, 1], [1, 3]]), r"\[1, 1\]` is 3.*diagonal"),
        (lambda: kg.MetricSpace([[0, np.nan], [1, 0]]), r"\[0, 1\]` is nan"),
        (lambda: kg.Points([[0, 1], [np.nan, 2]]), r"coords\[1, 0\]` is nan"),
        (lambda: kg.Points([[0], [1]], radius=1, num_neighbors=1), "Pass one"),
        (lambda: kg.Points(normal(100_000, 2), radius=100), "limit is 200,000,000"),
        (lambda: kg.Sphere(lat=[0, 120], lon=[0, 40]), r"lat\[1\]` is 120.*exchanged"),
        (lambda: kg.Mesh(np.eye(3), [[1, 2, 3]]), "faces - 1"),
    ],
)
def test_bad_input_names_the_entry(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.slow
def test_a_million_points_coarsen():
    coarse, _ = kg.Points(normal(1_000_000, 3)).coarsen()
    assert 500_000 <= coarse.num_nodes < 600_000


def test_single_precision_coordinates_keep_their_even_steps():
    places = np.linspace(40, 70, 301, dtype="float32")
    assert kg.Line.from_positions(places) == kg.Line(301)
    for geometry in (
        kg.Line.from_positions(places[::-1], radius=0.1),
        kg.Points(places, radius=0.1),
        kg.Sphere(lat=places, lon=0 * places, radius=0.1),
    ):
        assert geometry.neighbors().num_edges == 3 * 301 - 2
