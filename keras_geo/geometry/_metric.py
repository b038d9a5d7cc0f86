"""Geometries given by distances: point clouds, the sphere, distance tables and meshes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from keras_geo._checks import check_finite, check_positive, rounding
from keras_geo.geometry._base import placed_at
from keras_geo.geometry._graph import Network, square_frame
from keras_geo.geometry._names import row_names
from keras_geo.geometry._search import Neighborhood, Pairs

_RINGS = 3


class Spatial(Network):
    """A network whose edges have lengths. Short edges merge first, and taps go by length."""

    def __init__(self, count: int, pairs: Pairs, feature_names: tuple[str, ...] | None) -> None:
        positive = pairs.lengths[pairs.lengths > 0]
        strengths = 1 / (1 + (pairs.lengths / (np.median(positive) if positive.size else 1)) ** 2)
        matrix = sparse.csr_array((strengths, (pairs.first, pairs.second)), shape=(count, count))
        super().__init__(matrix, feature_names=feature_names)

    def _taps(self) -> sparse.csr_array:
        """Splits the edges by length into rings of equal count, numbered from the shortest."""
        taps = self._links.to_scipy()
        if taps.nnz:
            weakness = -np.log(taps.data).round(4)
            cuts = np.quantile(weakness, np.arange(1, _RINGS) / _RINGS, method="lower")
            rings = np.searchsorted(np.unique(cuts), weakness)
            taps.data = rings + 1
        return taps.astype(np.int32)


class Points(Spatial):
    """Features with coordinates, such as sensors in a room.

    Two points are neighbours if either is among the other's nearest, or if they are within
    `radius`. The next level merges close neighbours in pairs.

    Args:
        coords: One row of coordinates per feature. A data frame's index names the features.
        metric: "euclidean", "cityblock" or "chebyshev", which take a million points; or any
            other metric of `scipy.spatial.distance.cdist`, for up to 50,000.
        radius: The greatest distance between neighbours, in the units of `metric`.
        num_neighbors: How many others each point chooses: 8, unless `radius` is given.

    Example:
        >>> Points([[0, 0], [0, 1], [5, 5]], radius=1.5).neighbors().degrees.tolist()
        [2, 2, 1]
    """

    def __init__(
        self,
        coords: ArrayLike,
        *,
        metric: Any = "euclidean",
        radius: float | None = None,
        num_neighbors: int | None = None,
    ) -> None:
        points = check_finite("coords", coords, ndim=1 if np.ndim(coords) == 1 else 2)
        points = points.reshape(len(points), -1)
        if radius is not None:
            radius = check_positive("radius", radius) + rounding(coords)
        pairs = Neighborhood(len(points), radius, num_neighbors).among_points(points, metric)
        super().__init__(len(points), pairs, row_names(coords))
        placed_at(self, points)


class Sphere(Spatial):
    """Features on a globe, at their great-circle distances. Neighbours are as for `Points`.

    Args:
        lat: Latitudes in degrees, from -90 to 90. A series' index names the features.
        lon: Longitudes in degrees.
        radius: The greatest distance between neighbours, in degrees of arc. A degree is
            about 111 km on Earth.
        num_neighbors: How many others each point chooses: 8, unless `radius` is given.

    Example:
        >>> Sphere(lat=[0, 0, 0], lon=[179, -179, 0], radius=3).neighbors().degrees.tolist()
        [2, 2, 1]
    """

    def __init__(
        self,
        *,
        lat: ArrayLike,
        lon: ArrayLike,
        radius: float | None = None,
        num_neighbors: int | None = None,
    ) -> None:
        north, east = check_finite("lat", lat, ndim=1), check_finite("lon", lon, ndim=1)
        if len(north) != len(east):
            raise ValueError(
                f"There are {len(north)} latitudes and {len(east)} longitudes. "
                "Give one of each per feature."
            )
        worst = np.abs(north).argmax()
        if abs(north[worst]) > 90:
            raise ValueError(
                f"`lat[{worst}]` is {north[worst]}, outside -90 to 90 degrees. "
                "Check that `lat` and `lon` are not exchanged."
            )
        north, east = np.radians(north), np.radians(east)
        x, y = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east)
        if radius is not None:
            arc = check_positive("radius", radius) + max(rounding(lat), rounding(lon))
            radius = 2 * np.sin(np.radians(min(arc, 180)) / 2)
        search = Neighborhood(len(north), radius, num_neighbors)
        chords = search.among_points(np.column_stack([x, y, np.sin(north)]), "euclidean")
        arcs = 2 * np.arcsin(np.minimum(chords.lengths / 2, 1))
        super().__init__(len(north), chords._replace(lengths=arcs), row_names(lat))
        placed_at(self, np.degrees(np.column_stack([east, north])))


class MetricSpace(Spatial):
    """Features with a table of distances between them. Neighbours are as for `Points`.

    Args:
        distances: A square array or data frame: symmetric, not negative, and zero on the
            diagonal. Infinity keeps two features apart.
        radius: The greatest distance between neighbours.
        num_neighbors: How many others each feature chooses: 8, unless `radius` is given.
        check_triangle: Whether to verify `d(x, z) <= d(x, y) + d(y, z)`, in cubic time.
    """

    def __init__(
        self,
        distances: Any,
        *,
        radius: float | None = None,
        num_neighbors: int | None = None,
        check_triangle: bool = False,
    ) -> None:
        names = None
        if hasattr(distances, "columns"):
            distances, names = square_frame("distances", distances)
        table = np.asarray(distances)
        if table.ndim != 2 or not 0 < len(table) == table.shape[1] or table.dtype.kind not in "iuf":
            raise ValueError(
                f"`distances` must be a square table of numbers, but it has shape {table.shape} "
                f"and dtype {table.dtype}. Expand the result of SciPy's `pdist` with `squareform`."
            )
        table = table.astype(np.float64, copy=False)
        _check_metric(table, names, triangle=check_triangle)
        pairs = Neighborhood(len(table), radius, num_neighbors).among_rows(lambda i: abs(table[i]))
        super().__init__(len(table), pairs, names)


class Mesh(Spatial):
    """Features on the vertices of a surface. Those joined by the side of a face are neighbours.

    Args:
        vertices: One row of coordinates per feature.
        faces: One row of vertex numbers per face, from 0, in order around the face.

    Example:
        >>> Mesh([[0, 0], [1, 0], [0, 1], [1, 1]], [[0, 1, 2], [1, 2, 3]])
        <Mesh: 4 nodes, 5 links>
    """

    def __init__(self, vertices: ArrayLike, faces: ArrayLike) -> None:
        points, corners = check_finite("vertices", vertices, ndim=2), np.asarray(faces)
        if corners.ndim != 2 or corners.shape[1] < 3 or corners.dtype.kind not in "iu":
            raise ValueError(
                f"`faces` has shape {corners.shape} and dtype {corners.dtype}. "
                "Pass one row of three or more vertex numbers per face."
            )
        wrong = np.argwhere((corners < 0) | (corners >= len(points)))
        if wrong.size:
            raise ValueError(
                f"`faces{wrong[0].tolist()}` is {corners[*wrong[0]]}, and the vertices are 0 to "
                f"{len(points) - 1}. If they are numbered from 1, pass `faces - 1`."
            )
        ends = (corners.ravel(), np.roll(corners, 1, axis=1).ravel())
        sides = sparse.csr_array((np.ones(corners.size), ends), shape=(len(points),) * 2).tocoo()
        lengths = np.linalg.norm(points[sides.row] - points[sides.col], axis=1)
        super().__init__(len(points), Pairs(sides.row, sides.col, lengths), row_names(vertices))
        placed_at(self, points)


def _check_metric(
    table: NDArray[np.float64], names: tuple[str, ...] | None, *, triangle: bool
) -> None:
    def entry(i: int, j: int) -> str:
        place = [int(i), int(j)] if names is None else [names[i], names[j]]
        return f"`distances{place}` is {table[i, j]}"

    slack = 1e-6 * np.max(table, where=np.isfinite(table), initial=0)
    for i, j in np.argwhere(~(table >= -slack))[:1]:
        raise ValueError(f"{entry(i, j)}. Use distances that are neither negative nor missing.")
    for i in np.flatnonzero(table.diagonal() > slack)[:1]:
        raise ValueError(
            f"{entry(i, i)}, but the diagonal must be zero. "
            "If these are similarities, turn them into distances first."
        )
    for i, j in np.argwhere(table > table.T + slack)[:1]:
        raise ValueError(
            f"{entry(i, j)} but {entry(j, i)}, and distances must be symmetric. "
            "To average the two, pass `(distances + distances.T) / 2`."
        )
    for k in range(len(table) if triangle else 0):
        for i, j in np.argwhere(table > table[:, k, None] + table[k] + slack)[:1]:
            raise ValueError(
                f"{entry(i, j)}, but {entry(i, k)} and {entry(k, j)}, which breaks the triangle "
                "inequality. Correct it, or leave out `check_triangle`: the layers do not need it."
            )
