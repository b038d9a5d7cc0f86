"""The Klein bottle of image filters, and the circle of edge filters inside it.

With `t = x cos(a) + y sin(a)` on the square `[-1, 1]^2`, the filter at angle `a` and phase `b`
is `t sin(b) + (2 t^2 - 1) cos(b)`. Phase `pi / 2` gives the edge filters. The family is from
Carlsson and Gabrielsson (2018), and Love, Filippenko, Maroulas and Carlsson (2023).
"""

import numpy as np
from numpy.typing import NDArray

from keras_geo._checks import check_count, check_size
from keras_geo.geometry._base import Geometry
from keras_geo.geometry._lattices import Circle
from keras_geo.geometry._metric import Spatial
from keras_geo.geometry._search import Neighborhood


class KleinBottle(Spatial):
    """Edge and ridge filters, at the L2 distances between them. Neighbours are as for `Points`.

    Node `i * num_phases + j` has angle `pi * i / num_angles` and phase `2 pi * j / num_phases`.
    Pass it as `filters=` to `build_model`.

    Args:
        num_angles: Directions, over half a turn.
        num_phases: Blends of edge and ridge. Four give both signs of each.
        radius: The greatest L2 distance between neighbours.
        num_neighbors: How many others each filter chooses: 8, unless `radius` is given.
    """

    def __init__(
        self,
        num_angles: int,
        num_phases: int,
        *,
        radius: float | None = None,
        num_neighbors: int | None = None,
    ) -> None:
        count = check_count("num_angles", num_angles) * check_count("num_phases", num_phases)
        check_size("The Klein bottle", nodes=count)
        i, j = np.divmod(np.arange(count), num_phases)
        self._angles, self._phases = np.pi * i / num_angles, 2 * np.pi * j / num_phases
        points = klein_embedding(self._angles, self._phases)
        search = Neighborhood(count, radius, num_neighbors)
        super().__init__(count, search.among_points(points, "euclidean"), None)


def klein_embedding(a: NDArray, b: NDArray) -> NDArray[np.float64]:
    """Returns points whose Euclidean distances are the L2 distances between the filters."""
    edge, ridge = np.sin(b), np.cos(b)
    # The filter's parts along x, y, x^2 + y^2 - 1, x^2 - y^2 and 2xy, which are orthogonal.
    parts = [
        edge * np.cos(a),
        edge * np.sin(a),
        ridge,
        ridge * np.cos(2 * a),
        ridge * np.sin(2 * a),
    ]
    return np.column_stack(parts) * np.sqrt([4 / 3, 4 / 3, 52 / 45, 32 / 45, 16 / 9])


def filter_bank(filters: Geometry, size: int) -> NDArray[np.float64]:
    """Returns `(size, size, nodes)`: each filter's integral over each cell, y down the rows."""
    if isinstance(filters, KleinBottle):
        a, b = filters._angles, filters._phases
    elif isinstance(filters, Circle):
        a = 2 * np.pi * np.arange(filters.num_nodes) / filters.num_nodes
        b = np.full(len(a), np.pi / 2)
    else:
        raise ValueError(
            f"`filters` is {filters!r}. Pass `Circle(16)` for edges, or `KleinBottle(4, 4)` "
            "for edges and ridges."
        )
    width = 2 / size
    centres = width * (np.arange(size) + 0.5) - 1
    t = centres[None, :, None] * np.cos(a) + centres[:, None, None] * np.sin(a)
    # Over a cell, t has its centre's value as its mean, and width^2 / 12 as its variance.
    return width**2 * (t * np.sin(b) + (2 * (t**2 + width**2 / 12) - 1) * np.cos(b))
