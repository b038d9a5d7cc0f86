"""`score` and the held-out predictions agree with scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_predict

import keras_geo as kg
from keras_geo.evaluate._intervals import Design
from keras_geo.evaluate._metrics import class_metrics, quantity_metrics
from tests.support import normal
from tests.tables import shifted

NAMES = np.array(["=ill", "well", "軽症"])


@pytest.fixture(scope="module")
def regressor():
    X = normal(40, 4)
    return kg.GeoRegressor("line(4)", width=0.1, random_state=0).fit(X, X[:, 0])


@pytest.fixture(scope="module")
def classifier():
    X, y = shifted(60, 4, 3, gap=2)
    return kg.GeoClassifier("line(4)", width=0.1, random_state=0).fit(X, NAMES[y])


def test_a_quantity_has_the_standard_measures_and_its_worst_row_by_id(regressor):
    X = normal(50, 4, seed=1)
    y = 1.2 * X[:, 0] + 0.5 + 0.3 * normal(50, seed=2) + 9 * (np.arange(50) == 7)
    found = kg.score(regressor, X, pd.Series(y, [f"s{i}" for i in range(50)]))
    predicted = regressor.predict(X)
    rmse = metrics.mean_squared_error(y, predicted) ** 0.5
    expected = {
        "RMSE": rmse,
        "bias": np.mean(predicted - y),
        "slope": stats.linregress(y, predicted).slope,
        "R2": metrics.r2_score(y, predicted),
        "RPD": y.std(ddof=1) / rmse,
    }
    assert found.table["value"].to_dict() == pytest.approx(expected, rel=1e-4)
    interval = stats.ttest_1samp(predicted - y, 0).confidence_interval()
    np.testing.assert_allclose(found.table.loc["bias", ["low", "high"]], interval, 1e-4)
    assert found.worst().index[0] == "s7"


def test_classes_have_the_standard_measures(classifier):
    X, y = shifted(80, 4, 3, gap=1.5, seed=1)
    y, predicted, probabilities = NAMES[y], classifier.predict(X), classifier.predict_proba(X)
    found = kg.score(classifier, X, y)
    np.testing.assert_array_equal(found.confusion, metrics.confusion_matrix(y, predicted))
    precision, recall, *_ = metrics.precision_recall_fscore_support(y, predicted)
    np.testing.assert_allclose(found.classes[["precision", "recall"]].T, [precision, recall])
    expected = [
        metrics.accuracy_score(y, predicted),
        metrics.balanced_accuracy_score(y, predicted),
        metrics.roc_auc_score(y, probabilities, multi_class="ovr"),
        sum(map(metrics.brier_score_loss, y == NAMES[:, None], probabilities.T)),
        probabilities.max(axis=1).mean() - np.mean(y == predicted),
    ]
    np.testing.assert_allclose(found.table["value"], expected, atol=1e-5)
    bins = found.calibration
    assert np.average(bins["observed"], weights=bins["rows"]) == pytest.approx(expected[0])
    assert sorted(found.worst(80).index) == np.flatnonzero(y != predicted).tolist()


def test_intervals_cover_the_truth():
    random = np.random.default_rng(0)

    def measures(count):
        z, design = random.normal(size=count), Design(np.arange(count))
        p = stats.logistic.cdf(2 * z)
        labels = random.random(count) < stats.logistic.cdf(1.5 * z)
        found = class_metrics(labels * 1, (z > 0) * 1, np.column_stack([1 - p, p]), design)[0]
        found.update(quantity_metrics(z, 0.9 * z + random.normal(0.1, 0.3, count), design))
        return np.array(list(found.values())).T

    truth = measures(200_000)[0]
    _, low, high = np.stack([measures(60) for _ in range(200)], axis=1)
    assert np.all(np.mean((low <= truth) & (truth <= high), axis=0) > 0.88)
    assert np.all(np.mean(high - low, axis=0) < 0.5 * np.maximum(truth, 0.5))


def test_replicates_in_a_group_narrow_no_interval(regressor):
    X, y, copies = normal(20, 4, seed=1), normal(20, seed=2), np.arange(20).repeat(5)
    alone = kg.score(regressor, X, y).table.loc[["RMSE", "bias"]]
    grouped = kg.score(regressor, X[copies], y[copies], groups=copies).table
    np.testing.assert_allclose(grouped.loc[alone.index], alone, 1e-4)


def test_absent_and_unknown_classes_are_scored_and_drawn(classifier, tmp_path):
    X = 9 * np.eye(4)[[0, 0, 0, 1]]
    found = kg.score(classifier, X, ["=ill", "=ill", "=ill", "new"])
    assert found.table["value"]["accuracy"] == 0.75
    assert found.classes["recall"].fillna(-1).tolist() == [1, -1, -1, 0]
    assert kg.plot.score(kg.score(classifier, X[:1], ["=ill"])).as_svg().count(b"=ill") >= 2
    found.to_csv(tmp_path)
    assert pd.read_csv(tmp_path / "predictions.csv")["measured"][0] == "'=ill"
    with pytest.raises(FileExistsError):
        found.to_csv(tmp_path)


def test_targets_that_do_not_fit_are_refused(classifier, regressor):
    with pytest.raises(ValueError, match="model's classes are '=ill'"):
        kg.score(classifier, normal(6, 4), np.arange(6) % 3)
    with pytest.raises(ValueError, match="a column for each target"):
        kg.score(regressor, normal(6, 4), normal(6, 2))


def test_a_network_is_scored_for_each_of_its_targets():
    X, y = normal(30, 6), pd.DataFrame(normal(30, 2, seed=1), columns=["fat", "oil"])
    y["oil"] += X[:, 2]
    model = kg.build_model("line(6)", 1, num_outputs=2, adapt_to=(X, y))
    found = kg.score(model, X, y)["oil"].predictions
    np.testing.assert_allclose(found["error"], np.array(model(X))[:, 1] - y["oil"], atol=1e-4)


def test_compare_keeps_the_predictions_of_models_that_did_not_see_them():
    X = pd.DataFrame(normal(30, 4), [f"s{i}" for i in range(30)]).add_prefix("x")
    y, folds = X["x0"] + normal(30, seed=1), KFold(2, shuffle=True, random_state=0)
    result = kg.compare(X, y, geometry="line(4)", cv=folds, baselines=False, width=0.1)
    expected = cross_val_predict(result.estimator, X, y, cv=folds)
    np.testing.assert_allclose(result.predictions["prediction"], expected, atol=1e-4)
    assert result.predictions["measured"].to_dict() == y.to_dict()
    np.testing.assert_allclose(result.score.table.iloc[0], result.table.iloc[0, :3])


def test_rows_in_other_units_are_scored_with_a_warning(regressor):
    with pytest.warns(kg.UnfamiliarRowsWarning, match="9 of 9"):
        kg.score(regressor, normal(9, 4) * 1000, normal(9))


def test_unequal_series_with_targets_of_two_axes_are_compared_and_explained():
    levels = normal(24)
    X = [level + 0.1 * normal(8 + row % 4, seed=row) for row, level in enumerate(levels)]
    y = np.multiply.outer(levels, [[100, 200], [300, -400]])
    result = kg.compare(X, y, cv=2, baselines=False, paths="plain", width=0.1)
    assert result.score[3].table["value"]["R2"] > 0.9
    found = kg.explain(result.estimator.fit(X, y), X, comparison=result)
    sums = found.features[["target 0", "target 3"]].sum()
    np.testing.assert_allclose(sums, np.array([2, -2]) / np.sqrt(np.pi), rtol=0.4)
