"""A geometry that joins each column of a table to its nearest."""

from typing import Any

import numpy as np

from keras_geo.geometry import Geometry, Spatial, learned_with
from keras_geo.learn._columns import Columns, Metric


def from_neighbors(
    X: Any, y: Any = None, *, metric: Metric = "correlation", num_neighbors: int = 8
) -> Geometry:
    """Makes each column a node, joined to the columns that it resembles most.

    Two columns are neighbours if either is among the other's nearest. A column that the metric
    says nothing of, such as a constant one under correlation, has none. All pairs are
    compared, in blocks: its memory grows with the columns, and its time with their square.

    Args:
        X: A table of shape `(samples, features)`. A data frame's columns name the features.
            A very large or sparse one is first summarised in fewer rows.
        y: Only recorded, as `saw_target`. Every way to learn a geometry is called alike.
        metric: As for `Mapper`.
        num_neighbors: How many others each column chooses.

    Example:
        >>> X = np.array([[0, 0, 5, 6], [1, 2, 0, 0], [2, 3, 4, 4]])
        >>> from_neighbors(X, num_neighbors=1).neighbors().to_scipy().toarray().astype(int)
        array([[1, 1, 0, 0],
               [1, 1, 0, 0],
               [0, 0, 1, 1],
               [0, 0, 1, 1]])
    """
    columns = Columns(X, metric, np.random.RandomState(0))
    pairs = columns.neighbors(num_neighbors)
    return learned_with(Spatial(len(columns.points), pairs, columns.names), y)
