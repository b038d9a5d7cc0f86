"""The shares of the paths in a model."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, optimize

from keras_geo.ridge import Matrix, TrainingSet

# A smaller share changes a prediction too little to be worth its layers.
_LEAST_SHARE = 0.03


def blend(held_out: list[Matrix], training: TrainingSet, doubts: ArrayLike = 0) -> Matrix:
    """Returns shares that sum to 1 and give the least held-out loss, pulled towards equal ones.

    The pull is a ridge penalty of the best path's loss over the root of the held-out rows, which
    is about the standard error of that loss. A path with a doubt pays that many times more.
    """
    if not training.splits:
        return np.full(len(held_out), 1 / len(held_out))
    errors = np.array([training.errors(scores).ravel() for scores in held_out])
    products = errors @ errors.T
    products /= max(products.diagonal().min(), 1e-12 * products.max(), 1e-100)
    products += np.eye(len(held_out)) * np.add(1, doubts) / math.sqrt(len(training.held))
    lower = linalg.cholesky(products, lower=True)
    ones = linalg.solve_triangular(lower, np.ones(len(held_out)), lower=True)
    shares = optimize.nnls(lower.T, ones)[0]
    shares[shares < min(_LEAST_SHARE * shares.sum(), shares.max() / 2)] = 0
    return shares / shares.sum()
