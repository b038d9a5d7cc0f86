"""Made-up tables whose columns form known modules."""

import numpy as np


def linked_modules(links, count, *, rows=200, size=30, noise=0.8, seed=0):
    """Returns a table and each column's module. A third of the columns are turned upside down.

    Two modules correlate only if `links` pairs them.
    """
    rng = np.random.default_rng(seed)
    signals = 0.6 * rng.normal(size=(rows, count))
    for pair in links:
        signals[:, list(pair)] += rng.normal(size=(rows, 1))
    modules = rng.permutation(np.repeat(np.arange(count), rng.integers(size // 2, 2 * size, count)))
    X = (signals / signals.std(axis=0))[:, modules] + noise * rng.normal(size=(rows, len(modules)))
    return X * rng.choice([1, 1, -1], len(modules)) * rng.lognormal(size=len(modules)), modules


def circle(count):
    return [(k, (k + 1) % count) for k in range(count)]


def tree(count):
    return [((k - 1) // 2, k) for k in range(1, count)]
