"""Made-up tables for timing, each with two classes."""

import numpy as np
from scipy import ndimage


def modules(rows, columns, seed=0):
    """Like gene expression: each column follows one of some hidden factors, and five of all."""
    rng = np.random.default_rng(seed)
    factors = rng.standard_normal((rows, max(5, int(columns**0.5))), "float32")
    X = factors[:, rng.integers(factors.shape[1], size=columns)]
    X += factors[:, :5] @ rng.standard_normal((5, columns), "float32") / 3
    X += 0.7 * rng.standard_normal((rows, columns), "float32")
    return X, (factors[:, 0] > np.median(factors[:, 0])).astype(int)


def series(rows, length, seed=0):
    """Smooth signals, which are rougher in one class."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    noise = rng.standard_normal((2, rows, length), "float32")
    return ndimage.gaussian_filter1d(noise[0], 3) + noise[1] * (0.03 + 0.01 * y[:, None]), y
