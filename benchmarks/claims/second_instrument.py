"""Can a fitted estimator be trained further? Moves a tablet calibration to another instrument."""

import keras
import numpy as np

import keras_geo as kg
from benchmarks import timing
from benchmarks.claims import study

SAMPLES, EPOCHS = 30, 100


def main():
    data = np.load(study.data_folder(__doc__) / "spectra" / "tablet_shootout.npz")
    first, second, y, test = (data[name] for name in ("X", "X_instrument2", "y", "test"))
    results = []
    for seed in study.SEEDS:
        regressor = kg.GeoRegressor(kg.Line(first.shape[1]), random_state=seed)
        regressor.fit(first[~test], y[~test])
        predictions = [regressor.predict(X[test]) for X in (first, second)]
        rows = np.random.default_rng(seed).choice(np.flatnonzero(~test), SAMPLES, replace=False)
        keras.utils.set_random_seed(seed)
        regressor.model_.compile("adam", "mse")
        regressor.model_.fit(second[rows], y[rows], epochs=EPOCHS, verbose=0)
        predictions.append(regressor.predict(second[test]))
        results.append(np.sqrt(np.mean((np.array(predictions) - y[test]) ** 2, axis=1)))
    header = ["RMSE on the first instrument", "On the second", f"After {SAMPLES} of its samples"]
    timing.print_table(header, [[study.spread(column, 2) for column in np.transpose(results)]])


if __name__ == "__main__":
    main()
