"""Are irregular geometries useful? Forecasting and filling in temperatures at molene's stations.

Every method predicts the change since the last known reading, from the same inputs, so
persistence is a prediction of zero. The hours are split in order: fit, choose, test.
"""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import study

HOURS = 6
SPLITS = (450, 560)
NETWORK = {"head": "per_feature", "channels": 8, "dropout": 0.5, "blocks": "plain"}
ALPHAS = np.logspace(-1, 5, 13)


def describe(past):
    """Maps `(rows, stations, hours)` to changes up to the last hour, and that hour's anomaly."""
    last = past[..., -1:]
    return np.concatenate([past[..., :-1] - last, last - last.mean(axis=1, keepdims=True)], axis=2)


def forecasting(readings, first):
    """From six hours at every station, and the time of day, to the next six."""
    windows = sliding_window_view(readings, 2 * HOURS, axis=0)
    past, future = windows[..., :HOURS], windows[..., HOURS:]
    angle = 2 * np.pi * (first + np.arange(len(windows))) / 24
    clock = np.stack([np.sin(angle), np.cos(angle)], axis=1)[:, None].repeat(past.shape[1], axis=1)
    return study.Rows(np.concatenate([describe(past), clock], axis=2), future - past[..., -1:])


def filling_in(readings, first):
    """Each station in turn has been silent for six hours. What does it read now?"""
    windows = sliding_window_view(readings, HOURS + 1, axis=0)
    hidden = np.tile(np.eye(readings.shape[1]), (len(windows), 1))
    windows = windows.repeat(readings.shape[1], axis=0)
    changes = windows[..., 1:] - windows[..., :1]
    seen = changes * (1 - hidden[..., None])
    X = np.concatenate([seen, describe(windows[..., :1]), hidden[..., None]], axis=2)
    return study.Rows(X, changes[..., -1:], hidden * readings.shape[1])


def rmse(predictions, rows):
    squares = np.mean((predictions - rows.y) ** 2, axis=2)
    return np.sqrt(np.average(squares, weights=rows.weights))


def ridge(alpha, reads, train, test):
    """One ridge per station, on the stations that it `reads`."""
    predictions = np.zeros_like(test.y)
    for station, others in enumerate(reads):
        fit, use = (
            slice(None) if r.weights is None else r.weights[:, station] > 0 for r in (train, test)
        )
        X, new = train.X[fit][:, others], test.X[use][:, others]
        model = Ridge(alpha).fit(X.reshape(len(X), -1), train.y[fit, station])
        predictions[use, station] = model.predict(new.reshape(len(new), -1)).reshape(len(new), -1)
    return rmse(predictions, test)


def main():
    data = np.load(study.data_folder(__doc__) / "molene.npz")
    stations = kg.Sphere(lat=data["coords"][:, 0], lon=data["coords"][:, 1])
    near = stations.neighbors().to_scipy().toarray() > 0
    reaches = {
        "its own station": np.eye(len(near), dtype=bool),
        "neighbours": near,
        "all stations": near | True,
    }
    periods = list(zip(np.split(data["X"].astype("float32"), SPLITS), (0, *SPLITS), strict=True))
    results = {}
    for task, epochs, batch in ((forecasting, 60, 32), (filling_in, 25, 256)):
        train, validation, test = (task(*period) for period in periods)
        results.setdefault("persistence", []).append(f"{rmse(0, test):.3f}")
        for name, reads in reaches.items():
            alpha = min(ALPHAS, key=partial(ridge, reads=reads, train=train, test=validation))
            results.setdefault(f"ridge on {name}", []).append(
                f"{ridge(alpha, reads, train, test):.3f}"
            )
        sizes = {"input_channels": train.X.shape[2], "num_outputs": train.y.shape[2]}
        make = partial(kg.build_model, stations, 2, **NETWORK, **sizes)
        runs = study.tuned_runs(make, train, validation, epochs=epochs, batch=batch, decay=True)
        scores = [rmse(run.model.predict(test.X, 512, verbose=0), test) for run in runs]
        results.setdefault("keras_geo", []).append(study.spread(scores, 3))
    header = ["RMSE, K", "Forecast, 1 to 6 hours", "Fill in"]
    timing.print_table(header, [[name, *cells] for name, cells in results.items()])


if __name__ == "__main__":
    main()
