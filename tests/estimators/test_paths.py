"""Each family of paths against a reference, on data that plain columns cannot solve."""

import keras
import numpy as np
import pytest
from scipy import linalg, ndimage, optimize, signal
from scipy.spatial import distance

import keras_geo as kg
from keras_geo.estimators import paths
from keras_geo.layers.bands import BandCovariance, Tangent
from keras_geo.layers.responses import Compete, LogCovariance, Tally
from keras_geo.layers.shapelets import Shapelets
from keras_geo.linear import blend
from keras_geo.ridge import ReweightedRidge, Ridge, TrainingSet
from tests.support import cloud, normal
from tests.tables import motifs


def test_log_covariance_is_the_eighth_root_of_the_floored_covariance():
    x = normal(3, 50, 4) @ normal(4, 4, seed=1)
    for found, signals in zip(np.asarray(LogCovariance()(x)), x, strict=True):
        covariance, eye = np.cov(signals.T, bias=True), np.eye(4)
        floored = covariance / np.trace(covariance) + 0.02 / 4 * eye
        expected = 8 * (linalg.fractional_matrix_power(floored, 1 / 8) - eye)
        np.testing.assert_allclose(found, expected + np.log(np.trace(covariance)) * eye, atol=2e-3)


@pytest.mark.parametrize("length", [64, 700])
def test_band_covariances_weigh_the_cross_spectrum_by_triangles(length):
    x, size = normal(2, length, 3) + 5, min(length, 512)
    frames = np.stack([x[:, :size], x[:, -size:]][: 1 + (length > size)], 1)
    frames = (frames - frames.mean(2, keepdims=True)) * signal.windows.tukey(size, 0.25)[:, None]
    spectrum = np.fft.rfft(frames, axis=2, norm="ortho")
    # The centres are 1, 3, 5, 7.5 and so on.
    weights = np.interp(np.arange(size // 2 + 1), [3, 5, 7.5], [0, 1, 0])
    expected = np.einsum("nrfa,nrfb,f->nab", spectrum, spectrum.conj(), weights).real
    np.testing.assert_allclose(BandCovariance(0.5, 2)(x)[:, 2], expected, atol=1e-3)


@pytest.mark.parametrize("channels", [2, 64])
def test_the_tangent_is_the_eighth_root_of_the_whitened_covariance(channels):
    samples, eye = normal(1, 2, channels, 3), np.eye(channels)
    covariances = samples @ samples.swapaxes(2, 3)
    whitening = np.stack([eye, np.diag(np.linspace(1, 3, channels))])
    found = np.asarray(Tangent(whitening)(covariances)).reshape(2, -1)
    for own, matrix in zip(found, whitening @ covariances[0] @ whitening, strict=True):
        floored = matrix / np.trace(matrix) + 0.5 / channels * eye
        root = linalg.fractional_matrix_power(floored, 1 / 8).real
        expected = 8 * (root - eye) + np.log(np.trace(matrix)) * eye
        np.testing.assert_allclose(own, expected[np.triu_indices(channels)], atol=5e-3)


def test_shapelets_give_the_least_distances_and_the_share_of_matches():
    x, shapes, reads = normal(1, 30, 2), normal(5, 2, 3, seed=1), np.array([[1, 0, 1], [0, 1, 1.0]])
    found = np.asarray(Shapelets(shapes, reads, np.full(3, 0.2), 0.0)(x)).reshape(3, 3)
    for own, shape, used in zip(found.T, shapes.transpose(2, 0, 1), reads.T > 0, strict=True):
        pairs = [(x[0, start : start + 5, used].T, shape[:, used]) for start in range(26)]
        cosines = [
            distance.cosine((a - a.mean(0)).ravel(), (b - b.mean(0)).ravel()) for a, b in pairs
        ]
        squares = [np.sum((a - b) ** 2) for a, b in pairs]
        matches = np.clip((0.8 - np.array(cosines)) * 3 / 0.801, 0, 1)
        expected = np.array([min(cosines), min(squares), matches.mean()])
        np.testing.assert_allclose(own**2 - 1e-3, expected, atol=1e-4)


def test_reweighting_finds_two_columns_that_cancel_a_larger_signal():
    """Neither correlates with the target by itself, so screening cannot find them."""
    X, y = normal(60, 80).astype(float), normal(60, 1, seed=1).astype(float)
    X[:, 7] = X[:, 3] + 0.7 * y[:, 0]
    splits = [(np.arange(50), np.arange(50, 60))]
    training = TrainingSet(y, np.ones(60), splits)
    ridge = ReweightedRidge(X, training, smooth=False)
    tuned = ridge.tune()
    assert tuned.loss < 0.01 * Ridge(X, training).tune().loss
    expected = (np.eye(80)[7] - np.eye(80)[3]) / 0.7
    np.testing.assert_allclose(ridge.solve(tuned.penalty).kernel[:, 0], expected, atol=0.02)
    # The held-out targets take no part in choosing the columns.
    other = training._replace(scores=np.vstack([y[:50], -y[50:]]))
    systems = (ReweightedRidge(X, own, smooth=False)._system(0, 0) for own in (training, other))
    np.testing.assert_array_equal(*(system.predict(1e-3) for system in systems))


def test_compete_gives_each_groups_winner_and_its_strength():
    # Two groups of three filters, interleaved: (4, 2, -1) and (-3, 1, -2).
    wins, amounts = Compete(3)(np.array([[[4.0, -3, 2, 1, -1, -2]]]))
    np.testing.assert_allclose(wins, [[[1, 0, 2**-8, 1, 0, 0]]], rtol=0.01)
    np.testing.assert_allclose(amounts, [[[4, 0, 4 * 2**-8, 1, 0, 0]]], rtol=0.01)


@pytest.mark.parametrize("stretches", [1, 4])
def test_tally_gives_counts_strengths_and_stretches(stretches):
    x, low = normal(3, 20, 6), normal(6, seed=1)
    found = Tally(low, low + 0.5, size=2, stretches=stretches)(x)
    responses = np.maximum(x, 0).reshape(3, 20, 2, 3)
    best = responses.max(2, keepdims=True) + 1e-3
    wins = (responses / best) ** 8
    parts = [np.clip((x - low) / 0.5, 0, 1), wins, wins * best]

    def means(count):
        above, *others = (part.reshape(3, count, -1, 6).mean(2) for part in parts)
        return np.concatenate([above, *np.sqrt(np.add(others, 1e-3))], 2).reshape(3, -1)

    expected = [means(1)[:, :12], np.hstack([means(1)[:, 12:], x.max(1)]), means(stretches)]
    for own, reference in zip(found, expected, strict=True):
        np.testing.assert_allclose(own, reference, atol=1e-5)


def test_the_blend_minimises_the_penalised_loss_over_shares_that_sum_to_one():
    truth, weights = normal(400, 2).astype(float), np.linspace(1, 3, 400)
    noise = [normal(400, 2, seed=k) for k in range(1, 4)]
    held_out = [
        truth + error for error in (noise[0], 1.3 * noise[1], noise[0] + noise[2], 3 * noise[0])
    ]
    training = TrainingSet(truth, weights, [(np.arange(0), np.arange(400))])

    def loss(scores):
        return np.average(np.sum((scores - truth) ** 2, axis=1), weights=weights)

    def objective(shares):
        return (
            loss(np.tensordot(shares, held_out, 1))
            + min(map(loss, held_out)) * shares @ shares / 20
        )

    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    best = optimize.minimize(objective, np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints=whole).x
    np.testing.assert_allclose(blend(held_out, training), best, atol=0.02)
    assert best[3] < 1e-6 < best[1]


def only(family, monkeypatch, geometry, X, y):
    """Fits with the one geometric family, and the node means that `transform` needs."""
    families = [f for f in paths.FAMILIES if type(f).__name__ in ("Columns", "NodeMeans", family)]
    monkeypatch.setattr(paths, "FAMILIES", families)
    return kg.GeoClassifier(geometry, paths="geometric", width=0.25, random_state=0).fit(X, y)


def streaks(rows, seed=0):
    """Noise that is smooth along the rows of one class's images, and down the other's columns."""
    X, y = normal(rows, 12, 12, seed=seed), np.arange(rows) % 2
    along = ndimage.gaussian_filter1d(X, 1.5, axis=2)
    return np.where(y[:, None, None], along, along.swapaxes(1, 2)), y


def coupled(rows, seed=0):
    """Two channels that move together in one class, and against each other in the other."""
    X, y = normal(rows, 40, 3, seed=seed), np.arange(rows) % 2
    X[..., 2] = X[..., 0] * (2 * y[:, None] - 1) + X[..., 2]
    return X, y


def rhythms(rows, seed=0):
    """A faint rhythm of any phase, whose frequency is the class. Each has the same power."""
    X, y = normal(rows, 3, 128, seed=seed), np.arange(rows) % 2
    angles = np.arange(128) * (0.9 + 0.3 * y[:, None]) + 9 * normal(rows, 1, seed=seed + 5)
    return X + 0.6 * np.sin(angles)[:, None], y


def paired(rows, seed=0):
    """Each of 100 groups has two columns, whose signs agree in one class."""
    X, y = normal(rows, 200, seed=seed), np.arange(rows) % 2
    X[:, 1::2] = np.abs(X[:, 1::2]) * np.sign(X[:, ::2]) * (2 * y[:, None] - 1)
    return X, y


PAIRS = kg.Groups({k: [2 * k, 2 * k + 1] for k in range(100)})


@pytest.mark.parametrize(
    ("family", "name", "geometry", "make"),
    [
        ("Edges", "edges", "grid(12, 12)", streaks),
        ("Textures", "textures", "grid(12, 12)", streaks),
        ("Patterns", "pattern", "grid(12, 12, periodic=True)", streaks),
        ("Patterns", "pattern|motifs", "circle(96)", motifs),
        ("Patterns", "pattern|motifs", kg.Line.from_positions(np.arange(96) ** 1.2), motifs),
        ("Covariance", "covariance", "line(40)", coupled),
        ("Covariance", "covariance", kg.Line(40) * cloud(3), coupled),
        ("Covariance", "bands", "channels(3) * line(128)", rhythms),
        ("RandomShapelets", "shapelets", "circle(96)", motifs),
        ("LocalLayer", "local layer", PAIRS, paired),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_family_solves_what_columns_cannot(family, name, geometry, make, monkeypatch):
    (X, y), (new, truth) = make(80), make(200, seed=1)
    fitted = only(family, monkeypatch, geometry, X, y)
    assert fitted.paths_["path"].str.contains(name)[0]
    assert fitted.score(new, truth) > 0.93
    plain = kg.GeoClassifier(geometry, paths="plain", width=0.25, random_state=0).fit(X, y)
    assert plain.score(new, truth) < 0.8


def of_type(model, kind):
    return next(layer for layer in model.layers if isinstance(layer, kind))


def values(model, tensor, X):
    return np.asarray(keras.Model(model.input, tensor)(X))


def patch_means(x):
    """From `(rows, 12, 12, c)`: means of 2 x 2 cells, then tents over four cells, two apart."""
    cells = x.reshape(len(x), 6, 2, 6, 2, -1).mean((2, 4))
    tents = np.array([[2, 2, 1, 0, 0, 0], [0, 1, 2, 2, 1, 0], [0, 0, 0, 1, 2, 2]])
    tents = tents / tents.sum(1, keepdims=True)
    return np.einsum("ai,bj,nijc->nabc", tents, tents, cells).reshape(len(x), -1)


def test_edge_features_are_sharpened_slopes_averaged_over_patches(monkeypatch):
    X, y = streaks(60)
    z, angles = (X - X.mean()) / X.std(), np.arange(16) * np.pi / 8
    across, down = (
        ndimage.correlate(z, kernel[None] * 8 / 27, mode="nearest")[..., None]
        for kernel in (np.tile([-1.0, 0, 1], (3, 1)), np.tile([-1.0, 0, 1], (3, 1)).T)
    )
    responses = np.maximum(across * np.cos(angles) + down * np.sin(angles), 0)
    strongest = responses.max(-1, keepdims=True) + 1e-3
    expected = np.sqrt(patch_means((responses / strongest) ** 8 * strongest) + 1e-3)
    found = only("Edges", monkeypatch, "grid(12, 12)", X, y).transform(X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_texture_features_are_rectified_convolutions_averaged_over_patches(monkeypatch):
    X, y = streaks(60)
    fitted, z = only("Textures", monkeypatch, "grid(12, 12)", X, y), (X - X.mean()) / X.std()
    kernels = of_type(fitted.node_model_, kg.layers.GeoConv).kernel.numpy().T.reshape(-1, 1, 3, 3)
    responses = np.stack([ndimage.correlate(z, kernel, mode="constant") for kernel in kernels], -1)
    expected = np.sqrt(patch_means(np.maximum(responses, 0)) + 1e-3)
    np.testing.assert_allclose(fitted.transform(X), expected, atol=1e-4)


def test_each_unit_of_the_local_layer_reads_its_own_group(monkeypatch):
    X, y = paired(60)
    model = only("LocalLayer", monkeypatch, PAIRS, X, y).model_
    layer = of_type(model, kg.layers.MaskedDense)
    scale = (X.std(0) + np.median(X.std(0))) / 2
    z, kernel = (X - X.mean(0)) / scale, layer.kernel.numpy().reshape(100, 2, -1)
    expected = np.einsum("ngk,gkc->ngc", z.reshape(60, 100, 2), kernel) + layer.bias.numpy()
    np.testing.assert_allclose(values(model, layer.output, X), np.maximum(expected, 0), atol=1e-4)
