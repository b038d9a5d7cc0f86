"""Mapper's summary recovers planted modules, their signs and their links."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import keras_geo as kg
from benchmarks import planted
from tests.learn.test_mapper import all_levels, assert_keeps_every_column
from tests.support import normal


@pytest.mark.parametrize(("links", "count"), [(planted.circle(12), 12), (planted.tree(15), 15)])
def test_modules_and_their_links_are_recovered(links, count):
    X, modules = planted.linked_modules(links, count, rows=500)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    geometry = kg.from_mapper(X)
    assert adjusted_rand_score(modules, planted.owners(geometry)) > 0.95
    assert planted.links_between(geometry, modules) == set(map(frozenset, links))


def test_unrelated_modules_are_not_linked_and_are_stable():
    X, modules = planted.linked_modules([], 20)
    first, second = kg.from_mapper(X[:100]), kg.from_mapper(X[100:])
    assert adjusted_rand_score(planted.owners(first), planted.owners(second)) > 0.95
    assert not planted.links_between(first, modules)


def test_columns_that_follow_one_factor_keep_their_weaker_differences():
    X = 1.2 * normal(80, 1) + 0.15 * normal(80, 6, seed=1) @ normal(6, 2_000, seed=2)
    assert kg.from_mapper(X + normal(80, 2_000, seed=3)).num_nodes > 250


def test_long_rows_of_counts_do_not_hide_the_topics():
    rng, topics = np.random.default_rng(0), np.arange(600) % 6
    rates = np.eye(6)[rng.integers(6, size=600)][:, topics] + 0.05
    X = rng.poisson(0.1 * rates * rng.lognormal(0, 2, (600, 1)))
    coarse = next(level for level in all_levels(kg.from_mapper(X)) if level.num_nodes < 30)
    counts = pd.crosstab(planted.owners(coarse), topics)
    assert counts.max(axis=1).sum() > 0.95 * len(topics)


@pytest.mark.parametrize(("options", "most"), [({}, 300), ({"max_nodes": 40}, 40)])
def test_levels_are_small_and_each_has_about_half_as_many_nodes(options, most):
    geometry = kg.from_mapper(normal(60, 20) @ normal(20, 3_000, seed=1), **options)
    sizes = np.array([level.num_nodes for level in all_levels(geometry)])
    assert most * 0.9 < sizes[0] <= most
    np.testing.assert_array_equal(sizes[1:], np.ceil(sizes[:-1] / 2))
    assert geometry.neighbors().num_edges > 2 * geometry.num_nodes
    assert_keeps_every_column(geometry)


@pytest.fixture(scope="module")
def genes():
    """Four signals. Each has a clean gene, and noisy ones of which some are turned over."""
    signals, noise = normal(200, 4), np.tile([0.05] + [0.6] * 9, 4)
    X = np.repeat(signals, 10, axis=1) * np.tile([1, -1], 20) + noise * normal(200, 40, seed=1)
    return pd.DataFrame(X, columns=[f"{a}{k}" for a in "abcd" for k in range(10)]), signals


def test_a_node_is_its_leading_component_and_is_named_after_its_best_column(genes, tmp_path):
    X, signals = genes
    geometry = kg.from_mapper(X)
    assert sorted(name.split("/")[0] for name in geometry.node_names) == ["a0", "b0", "c0", "d0"]
    model = kg.build_model(geometry, 2, membership="mean", adapt_to=X)
    means = kg.activations(model, X, "membership")
    for name, mean in means.items():
        block = X.filter(regex=f"^{name[0]}")
        component = np.linalg.svd((block - block.mean()) / block.std())[0][:, 0]
        assert abs(np.corrcoef(mean, component)[0, 1]) > 0.999
        assert abs(np.corrcoef(mean, signals[:, "abcd".index(name[0])])[0, 1]) > 0.95
    last = {name.rsplit("_", 1)[0] for name in kg.activations(model, X)}
    assert last == set(geometry.coarsen()[0].node_names)
    assert {text.get_text() for text in kg.plot.geometry(geometry).axes[0].texts} <= set(means)
    assert kg.plot.geometry(geometry).axes[0].texts
    kg.save(geometry, tmp_path / "genes.kgeo")
    assert (kg.load(tmp_path / "genes.kgeo").loadings != geometry.loadings).nnz == 0


def test_a_network_of_node_means_starts_fitted_and_sees_nothing_else(genes):
    X, y = genes[0].to_numpy(), genes[1][:, 0]
    X = X / X.std(axis=0)
    geometry = kg.from_mapper(X)
    model = kg.build_model(geometry, 2, membership="mean", adapt_to=(X, y))
    assert np.corrcoef(np.ravel(model(X)), y)[0, 1] > 0.95
    loadings, change = geometry.loadings.toarray(), 0.1 * normal(200, 40, seed=2)
    change -= change @ loadings @ np.linalg.pinv(loadings)
    np.testing.assert_allclose(model(X + change), model(X), atol=1e-3)


def test_dead_columns_are_filled_in_nearly_as_well_as_their_module_allows():
    X, modules = planted.linked_modules([], 10, rows=400, noise=0.5)
    geometry, new = kg.from_mapper(X[:200]), X[200:]
    impute = kg.build_model(geometry, 1, adapt_to=X[:200]).get_layer("impute")
    dead = np.arange(len(modules)) % 3 == 0
    errors = (np.array(impute(np.where(dead, np.nan, new))) - new)[:, dead] / X[:, dead].std(axis=0)
    # A fifth of each column's variance is its own noise, and a mean would miss all of it.
    assert np.mean(errors**2) < 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [({"max_nodes": 5_000}, "at most 1000"), ({"max_nodes": 9, "metric": "cosine"}, "Leave one")],
)
def test_a_summary_that_cannot_be_made_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        kg.from_mapper(np.eye(4), **options)
