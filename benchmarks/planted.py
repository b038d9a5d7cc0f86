"""Made-up tables whose columns form known modules or shapes."""

import numpy as np
from scipy import ndimage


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


def owners(geometry):
    """Returns the node in which each column weighs most."""
    return np.ravel(geometry.membership.to_scipy().argmax(axis=1))


def links_between(geometry, modules):
    """Returns the pairs of modules that the geometry links. A node stands for its commonest."""
    nodes = owners(geometry)
    stands = [np.bincount(modules[nodes == node]).argmax() for node in range(geometry.num_nodes)]
    ends = zip(*geometry.neighbors().edges[:2], strict=True)
    return {frozenset((stands[a], stands[b])) for a, b in ends if stands[a] != stands[b]}


def field(rows, *shape, periodic=False, smoothness=1.2, noise=0.1, seed=0):
    """Returns flat rows of smooth random values on a lattice, with a deviation near 1."""
    rng, wraps = np.random.default_rng(seed), np.broadcast_to(periodic, len(shape))
    modes = ["reflect", *("wrap" if wrap else "reflect" for wrap in wraps)]
    widths = (0, *np.broadcast_to(smoothness, len(shape)))
    X = ndimage.gaussian_filter(rng.normal(size=(rows, *shape)), widths, mode=modes)
    return (X / X.std() + noise * rng.normal(size=X.shape)).reshape(rows, -1)


def channels(rows, count, steps, *, mixing=0.7, seed=0, **options):
    """Returns flat rows of `count` series, one after another, which share two sources."""
    series = field(rows, count + 2, steps, smoothness=(0, 2), seed=seed, **options)
    series = series.reshape(rows, -1, steps)
    shares = mixing * np.random.default_rng(seed).normal(size=(count, 2))
    return (series[:, 2:] + shares @ series[:, :2]).reshape(rows, -1)
