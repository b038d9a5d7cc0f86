"""Made-up tables in which the way to the right answer is known."""

import numpy as np

from tests.support import normal


def shifted(rows=60, columns=12, classes=2, *, seed=0, gap=4):
    """Class `k` is raised in column `k` alone."""
    y = np.arange(rows) % classes
    return normal(rows, columns, seed=seed) + gap * np.eye(columns, dtype="float32")[y], y


def motifs(rows, length=96, *, seed=0):
    """A slow or a fast wave, anywhere and of either sign, in noise. No column alone says which."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    X = rng.normal(0, 0.4, (rows, length))
    for row, label in zip(X, y, strict=True):
        start, wave = rng.integers(length - 24), np.sin(np.arange(24) * (0.5 + label))
        row[start : start + 24] += rng.choice([-1.5, 1.5]) * wave
    return X.astype("float32"), y


def people(count=16, trials=6, *, seed=0):
    """Each person has a fingerprint and a random label, so only a leak can predict it."""
    groups = np.repeat(np.arange(count), trials)
    X = normal(count, 20, seed=seed)[groups] + 0.3 * normal(len(groups), 20, seed=seed + 1)
    return X, groups % 2, groups


def spectra(rows, length=120, *, seed=0):
    """Smooth bands on a large, varying baseline. The target is the height of one faint band."""
    rng, places = np.random.default_rng(seed), np.linspace(0, 1, length)
    bands = np.exp(-(((places - np.linspace(0.1, 0.9, 7)[:, None]) / 0.15) ** 2))
    heights = rng.normal(size=(rows, 7)) * [0.1, 0.1, 0.1, 0.005, 0.1, 0.1, 0.1]
    X = 3 + rng.normal(0, 0.5, (rows, 1)) + heights @ bands + rng.normal(0, 1e-5, (rows, length))
    return X, heights[:, 3] / 0.005 + rng.normal(0, 0.05, rows)
