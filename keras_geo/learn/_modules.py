"""Merges Mapper's clusters into a few hundred modules of correlated columns, and links them.

A module is summed up by its leading principal component, so a column's sign does not matter.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from keras_geo._data import sample_indices
from keras_geo.geometry import Cover, Wiring
from keras_geo.learn._columns import Columns, Indices, chance_correlation

Vectors = NDArray[np.float32]

# Merging starts from this many of the largest clusters for each node that may remain.
_SEEDS_PER_NODE = 2
_REFINEMENTS = 2
# The chance that unrelated modules get any link at all.
_FALSE_LINKS = 0.01
# Modules that correlate less, or no more than one pair in a thousand by chance, are unrelated.
_RELATED, _RARELY = 0.3, 1e-3
# Residuals hold more than noise if their squared correlations are this many times those of chance.
_STRUCTURED, _COMMON_FACTORS, _PROBES = 1.3, 8, 500
# Rare counts seldom meet in a row, so they are compared on this many principal components.
_COMPONENTS = 64
_LARGE = 500
_NAMED_COLUMNS = 3
_LEAST_WEIGHT = 1e-3
_CONSTANT = "(constant)"


class Modules(NamedTuple):
    """A partition of the columns.

    Attributes:
        owners: Each column's module.
        centres: Each module's leading component, of unit length.
        loadings: Each column's correlation with its module's.
    """

    owners: Indices
    centres: Vectors
    loadings: Vectors


def summarize_clusters(columns: Columns, clusters: list[Indices], most: int) -> Cover:
    """Returns levels of at most `most` nodes, each with half as many as the one before."""
    most = max(most - int(columns.blank.any()), 1)
    places = np.cumsum(~columns.blank) - 1
    order = columns.random_state.permutation(len(clusters))
    largest = sorted(order, key=lambda k: -len(clusters[k]))[: _SEEDS_PER_NODE * most]
    seeds = [places[clusters[k]] for k in largest]
    # Single columns make up the number, so that a cluster which joins two modules can split.
    seeds += list(
        columns.sample(np.arange(places[-1] + 1), _SEEDS_PER_NODE * most - len(seeds))[:, None]
    )
    points = columns.points[~columns.blank].astype(np.float32)
    modules = _grown(points, seeds, most)
    if fewer := _simplified(points, modules, columns.spread[0]):
        modules = fewer
    elif columns.are_counts and min(points.shape) > 4 * _COMPONENTS:
        points = normalize(points @ randomized_svd(points, _COMPONENTS, random_state=0)[2].T)
        modules = _grown(points, seeds, most)
    levels, poolings = [modules], []
    while len(modules.centres) > 2:
        modules, parents = _merge(points, modules, (len(modules.centres) + 1) // 2)
        levels.append(modules)
        parents = np.append(parents, [parents.max() + 1] * int(columns.blank.any()))
        poolings.append(Wiring.from_parents(parents.astype(np.intp)))
    names = np.array(columns.names or [f"x{k}" for k in range(len(columns.blank))], object)
    memberships, signs, node_names = zip(
        *(_describe(points, level, columns.blank, names) for level in levels), strict=True
    )
    return Cover(memberships, poolings, columns.names, node_names, signs)


def _grown(points: Vectors, seeds: list[Indices], most: int) -> Modules:
    centres = normalize([points[seed].sum(axis=0) for seed in seeds]).astype(np.float32)
    return _refined(points, _assign(points, centres), most)


def _simplified(points: Vectors, modules: Modules, noise: float) -> Modules | None:
    """Returns fewer modules if the table is no more than those, a few common factors and noise."""
    fewer = _refined(points, modules, len(modules.centres), noise)
    if (factors := _common_factors(points, fewer)) is None:
        return None
    # A common factor would split each module by how much its columns follow that factor.
    adjusted = normalize(points - points @ factors.T @ factors)
    if len(factors):
        fewer = _refined(adjusted, _assign(adjusted, fewer.centres), len(fewer.centres), noise)
    # A module of most columns would hide those factors or, if it is large, ones too weak to find.
    if np.bincount(fewer.owners).max() > max(len(points) / 2, 0 if len(factors) else _LARGE):
        return None
    is_clear = _are_distinct(adjusted, fewer.centres)
    return _recentred(points, fewer.owners, fewer.centres) if is_clear else None


def _are_distinct(points: Vectors, centres: Vectors) -> bool:
    """Whether most columns fit one module far better than the next.

    Columns that form a continuum do not, although a few rows may be unable to tell its parts apart.
    """
    shares = (points[sample_indices(len(points), _PROBES)] @ centres.T) ** 2
    second, first = np.sort(np.pad(shares, [(0, 0), (1, 0)]))[:, -2:].T
    return bool(np.mean(first - second > np.minimum(first, 1 - second) / 2) > 0.5)


def _refined(points: Vectors, modules: Modules, most: int, noise: float | None = None) -> Modules:
    for _ in range(_REFINEMENTS):
        modules = _assign(points, _merge(points, modules, most, noise)[0].centres)
    return modules


def _assign(points: Vectors, centres: Vectors) -> Modules:
    """Moves each column to the centre that it correlates with most, of either sign."""
    blocks = gen_batches(len(points), 2_048)
    owners = np.concatenate([np.abs(points[block] @ centres.T).argmax(axis=1) for block in blocks])
    used, owners = np.unique(owners, return_inverse=True)
    return _recentred(points, owners, centres[used])


def _recentred(points: Vectors, owners: Indices, centres: Vectors) -> Modules:
    """Takes a step of power iteration, and turns each centre to agree with most of its columns."""
    loadings = np.einsum("ij,ij->i", points, centres[owners])
    weights = np.where(np.abs(loadings) > 1e-6, loadings, np.float32(1e-6))
    members = sparse.csr_array((weights, (owners, np.arange(len(owners)))))
    centres = normalize(members @ points)
    centres[np.bincount(owners, weights) < 0] *= -1
    return Modules(owners, centres, np.einsum("ij,ij->i", points, centres[owners]))


def _merge(
    points: Vectors, modules: Modules, most: int, noise: float | None = None
) -> tuple[Modules, Indices]:
    """Merges the pairs that lose the least explained variance, as Ward's method does.

    It goes on until `most` are left. Given the usual share of `noise` in a column, it also merges
    those that differ by noise alone. Returns the new modules, and each old one's parent.
    """
    centres, parents = modules.centres.copy(), np.arange(len(modules.centres))
    explained = np.bincount(modules.owners, modules.loadings**2).astype(np.float32)
    sizes = np.bincount(modules.owners).astype(np.float32)
    cosines = centres @ centres.T
    while (count := len(centres)) > 1:
        half = (explained[:, None] - explained) / 2
        spread = np.sqrt(half**2 + cosines**2 * np.outer(explained, explained))
        losses = (explained[:, None] + explained) / 2 - spread
        np.fill_diagonal(losses, np.inf)
        costs = losses
        if noise is not None and count <= most:
            is_noise = _differ_by_noise(losses, cosines, explained, sizes, noise, points.shape[1])
            costs = np.where(is_noise, losses, np.inf)
        elif count <= most:
            break
        partners, least = costs.argmin(axis=1), costs.min(axis=1)
        first = np.flatnonzero((partners[partners] == np.arange(count)) & np.isfinite(least))
        first = first[first < partners[first]]
        if count > most:
            # A costly pair waits, since cheaper merges elsewhere may be enough.
            first = first[least[first] <= np.sort(least)[min(count - most, count - 1)]]
            first = first[np.argsort(least[first])[: count - most]]
        if not first.size:
            break
        second = partners[first]
        angles = np.arctan2(
            cosines[first, second] * np.sqrt(explained[first] * explained[second]),
            half[first, second],
        )
        a, b = (np.sqrt(explained[ends])[:, None] * centres[ends] for ends in (first, second))
        centres[first] = normalize(
            np.cos(angles / 2)[:, None] * a + np.sin(angles / 2)[:, None] * b
        )
        explained[first] += explained[second] - losses[first, second]
        sizes[first] += sizes[second]
        cosines[first] = centres[first] @ centres.T
        cosines[:, first] = cosines[first].T
        targets = np.arange(count)
        targets[second] = first
        kept, targets = np.unique(targets, return_inverse=True)
        centres, explained, sizes = centres[kept], explained[kept], sizes[kept]
        cosines, parents = cosines[np.ix_(kept, kept)], targets[parents]
        cosines = np.triu(cosines) + np.triu(cosines, 1).T
    return _recentred(points, parents[modules.owners], centres), parents


def _differ_by_noise(
    losses: Vectors, cosines: Vectors, explained: Vectors, sizes: Vectors, noise: float, rows: int
) -> NDArray[np.bool_]:
    """Marks the related pairs of modules that a split of one module's noise could have given.

    Such a split explains at most the largest eigenvalue of the noise (Marchenko and Pastur).
    One more column's worth allows for columns that are noisier than the rest.
    """
    unexplained, both = np.maximum(sizes - explained, 0), sizes[:, None] + sizes
    variance = (unexplained[:, None] + unexplained + noise) / (both - 1)
    is_small = losses <= variance * (1 + (1 + np.sqrt(both / rows)) ** 2) + 1e-5 * both
    return is_small & (np.abs(cosines) > max(_RELATED, chance_correlation(_RARELY, rows)))


def _common_factors(points: Vectors, modules: Modules) -> Vectors | None:
    """Returns the few directions, such as batch effects, that the columns' residuals share.

    It returns None if, even without those, the residuals of different modules are related.
    """
    probed = np.flatnonzero(np.bincount(modules.owners)[modules.owners] > 1)
    probed = probed[sample_indices(len(probed), _PROBES)]
    owners, rows, factors = modules.owners[probed], points.shape[1], points[:0]
    if not (apart := owners[:, None] != owners).any():
        return factors
    residuals = points[probed] - modules.loadings[probed, None] * modules.centres[owners]
    # Some rows are noisier than others, which is no relation between columns.
    levelled = normalize(normalize(residuals, axis=0))
    if count := min(_COMMON_FACTORS, min(residuals.shape) // 10):
        weights, sizes, directions = randomized_svd(levelled, count, random_state=0)
        levelled = normalize(levelled - weights * sizes @ directions)
        is_real = sizes > _STRUCTURED * (1 + np.sqrt(len(probed) / rows))
        factors = np.linalg.qr(residuals.T @ weights[:, is_real])[0].T
    by_chance = 1 / max(rows - count - 2, 1) + count / (len(probed) - count) ** 2
    is_noise = np.mean((levelled @ levelled.T)[apart] ** 2) < _STRUCTURED * by_chance
    return factors if is_noise else None


def _links(centres: Vectors) -> NDArray[np.intp]:
    """Returns the related pairs that no third module lies between, from the most correlated.

    This is the relative neighbourhood graph (Toussaint, 1980), which keeps circles and branches.
    """
    likeness = np.abs(centres @ centres.T)
    np.fill_diagonal(likeness, 0)
    detours = np.array([np.minimum(row, likeness).max(axis=1) for row in likeness])
    least = chance_correlation(2 * _FALSE_LINKS / len(centres) ** 2, centres.shape[1])
    pairs = np.argwhere(np.triu((likeness >= detours) & (likeness > least)))
    return pairs[np.argsort(-likeness[*pairs.T], kind="stable")]


def _describe(
    points: Vectors, modules: Modules, blank: NDArray[np.bool_], names: NDArray
) -> tuple[Wiring, NDArray, list[str]]:
    """Returns a level's membership, the sign of each of its edges, and the names of its nodes.

    Two linked modules share the column of either that correlates most with the other.
    """
    owners, centres, loadings = modules
    varied, constant = np.flatnonzero(~blank), np.flatnonzero(blank)
    ranked = np.lexsort((-np.abs(loadings), owners))
    members = np.split(ranked, np.cumsum(np.bincount(owners))[:-1])
    edges = [(varied, owners, loadings), (constant, 0 * constant + len(centres), 0 * constant + 1)]
    is_free = np.ones(len(owners), bool)
    for a, b in _links(centres):
        both = np.append(members[a], members[b])
        if (both := both[is_free[both]]).size:
            others = a + b - owners[both]
            found = np.einsum("ij,ij->i", points[both], centres[others])
            best = np.abs(found).argmax(keepdims=True)
            is_free[both[best]] = False
            # At half its correlation, it cannot outweigh the columns of a small module.
            edges.append((varied[both[best]], others[best], found[best] / 2))
    inputs, outputs, values = map(np.concatenate, zip(*edges, strict=True))
    shape = (len(blank), len(centres) + bool(constant.size))
    wiring = Wiring(inputs, outputs, shape=shape, weights=np.maximum(abs(values), _LEAST_WEIGHT))
    labels = ["/".join(names[varied[own[:_NAMED_COLUMNS]]]) for own in members]
    signs = np.where(values < 0, -1, 1)[np.lexsort((inputs, outputs))]
    return wiring, signs, labels + [_CONSTANT] * bool(constant.size)
