"""Says whether a geometry helps on a table, and how well the model does on new rows."""

import html
import os
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from keras_geo._checks import check_choice
from keras_geo._data import write_tables
from keras_geo.evaluate._intervals import Interval
from keras_geo.evaluate._validation import GEOMETRIC, GUESS, SHUFFLED, Outcome, Validation


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns.

    Attributes:
        table: A row for each model: its `error` with a 95% interval from `low` to `high`, and
            its `difference` from keras_geo's error, from `difference_low` to `difference_high`.
            A positive difference is in keras_geo's favour.
        metric: What the error is.
        verdict: "helps", "does not help" or "cannot tell". None without baselines.
        reasons: What the table shows, in words.
        estimator: An unfitted estimator with the settings that were scored.
        score: keras_geo's `Score` on the held-out rows, or a dict of them for several targets.
        predictions: For each held-out row, by id: its `fold`, the columns of `Score.predictions`,
            and `prediction_MODEL` for each other model. With several targets, the target's name
            ends each column's.
        folds: The fitted estimators of up to five folds, each with its training rows' numbers.
    """

    table: pd.DataFrame
    metric: str
    verdict: str | None
    reasons: str
    estimator: Any
    score: Any
    predictions: pd.DataFrame
    folds: list[tuple[Any, NDArray]]

    @property
    def summary(self) -> str:
        """The reasons, then the verdict."""
        ending = f" Does the geometry help? Verdict: {self.verdict}." if self.verdict else ""
        return (self.reasons + ending).strip()

    def to_csv(self, folder: str | os.PathLike[str]) -> None:
        """Writes new files in `folder`: errors.csv, predictions.csv, and one target's `score`."""
        tables = {} if isinstance(self.score, dict) else self.score.tables()
        write_tables(folder, {**tables, "errors": self.table, "predictions": self.predictions})

    def __repr__(self) -> str:
        sentences = re.split(r"(?<=\.) ", self.summary)
        return "\n".join([self.readable().to_string(), "", *sentences]).rstrip()

    def _repr_html_(self) -> str:
        return f"{self.readable().to_html()}<p>{html.escape(self.summary)}</p>"

    def readable(self) -> pd.DataFrame:
        """Returns the table as text, with each interval in one cell."""
        table = self.table
        return pd.DataFrame(
            {
                self.metric: [f"{value:.3g}" for value in table["error"]],
                "95% interval": [f"{row.low:.3g} to {row.high:.3g}" for row in table.itertuples()],
                "above keras_geo by": [
                    "" if name == GEOMETRIC else _spell(Interval(*row.iloc[3:]))
                    for name, row in table.iterrows()
                ],
            },
            index=table.index.rename(None),
        )


def compare(
    X: Any,
    y: Any,
    *,
    geometry: Any = "auto",
    groups: Any = None,
    unlabeled: Any = None,
    cv: Any = None,
    task: str = "auto",
    baselines: bool = True,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool = False,
    **options: Any,
) -> Comparison:
    """Answers the question: does this geometry help on this data?

    On the same folds it scores the estimator, the same estimator with its columns shuffled over
    the geometry, a dense net, and ridge, logistic regression, lasso, PLS, an SVM and trees. All
    that is learned or tuned, a geometry too, comes from each fold's training rows alone.

    The geometry helps if shuffling makes the error larger, by an interval that lies above 0
    and by over a tenth of a negligible change. That is a tenth of the shuffled model's error, or
    a hundredth of the error of guessing if that is more. It does not help if the interval ends
    below a negligible change. Otherwise one cannot tell.

    Args:
        X: As for `GeoClassifier.fit`.
        y: Classes, or one or more columns of quantities.
        geometry: As for `GeoClassifier`. One that has been given `y` is refused.
        groups: Rows with the same value here stay on one side of every split.
        unlabeled: Rows with no target, for the estimator's `fit`. The baselines do not use them.
        cv: A number of folds, a scikit-learn splitter, or a list of (train, test) rows. No fold
            trains on a copy of a row that it tests. If each trains on the past, inner ones do too.
            By default there are five, of which ungrouped rows use enough to hold out 2,000, and
            200 of each class.
        task: "classification" or "regression". "auto" takes text and booleans for classes, and
            whole numbers too if they repeat, and are at most 5 or count up from 0 or 1.
        baselines: False scores the estimator alone, beside a guess, and gives no verdict.
        n_jobs: How many folds joblib runs at once.
        random_state: Seeds the folds and the models.
        verbose: Whether to show progress, on stderr.
        **options: Passed to `GeoClassifier` or `GeoRegressor`.

    Returns:
        The errors and the verdict. Where the largest class is 1.5 times the smallest or more,
        every model decides as if they were equal, and the error is 1 less the balanced accuracy.
    """
    check_choice("task", task, ("auto", "classification", "regression"))
    validation = Validation(
        X,
        y,
        groups=groups,
        unlabeled=unlabeled,
        cv=cv,
        task=task,
        random_state=random_state,
        geometry=geometry,
        **options,
    )
    outcome = validation.run(baselines=baselines, n_jobs=n_jobs, verbose=verbose)
    found, scorer = outcome.predictions, validation.scorer
    errors = {name: scorer.error(predicted) for name, predicted in found.items()}
    gaps = {name: scorer.difference(found[name], found[GEOMETRIC]) for name in found}
    others = sorted(set(found) - {GEOMETRIC, SHUFFLED, GUESS}, key=lambda n: (errors[n].value, n))
    names = [name for name in (GEOMETRIC, SHUFFLED, *others, GUESS) if name in found]
    table = pd.DataFrame(
        [(*errors[name], *gaps[name]) for name in names],
        pd.Index(names, name="model"),
        ["error", "low", "high", "difference", "difference_low", "difference_high"],
    )
    sentences, verdict = [], None
    if validation.distinct_rows:
        sentences.append(
            f"The rows repeat {validation.distinct_rows:,} settings, so the errors are for new "
            "samples at such settings."
        )
    if gaps[GUESS].low <= 0:
        sentences.append("keras_geo is not clearly better than a guess that ignores the features.")
    if baselines:
        verdict = _verdict(gaps[SHUFFLED], errors[SHUFFLED].value, errors[GUESS].value)
        sentences += [
            *(_against(name, gaps[name]) for name in others[:1]),
            f"Shuffling the columns changes the error by {_spell(gaps[SHUFFLED])}.",
        ]
    return Comparison(
        table,
        scorer.metric,
        verdict,
        " ".join(sentences),
        validation.estimator,
        outcome.score,
        _held_out(outcome, names[1:], scorer.folds).iloc[scorer.rows.argsort(kind="stable")],
        outcome.estimators,
    )


def _held_out(outcome: Outcome, others: list[str], folds: NDArray) -> pd.DataFrame:
    scores = outcome.score if isinstance(outcome.score, dict) else {"": outcome.score}
    columns = {"fold": folds + 1}
    for number, (target, score) in enumerate(scores.items()):
        own = {name: column.to_numpy() for name, column in score.predictions.items()}
        for name in others:
            found = outcome.predictions[name]
            found = found[:, number] if score.classes is None else score.classes.index[found]
            own[f"prediction_{name}"] = found
        ending = f"_{target}" * (len(scores) > 1)
        columns.update({name + ending: values for name, values in own.items()})
    return pd.DataFrame(columns, score.predictions.index)


def _verdict(gap: Interval, shuffled: float, guess: float) -> str:
    negligible = max(shuffled / 10, guess / 100)
    if gap.low > 0 and gap.value > negligible / 10:
        return "helps"
    return "does not help" if gap.high <= negligible else "cannot tell"


def _against(name: str, gap: Interval) -> str:
    outcome = "less" if gap.low > 0 else "more" if gap.high < 0 else "not clearly more or less"
    return f"The best baseline ({name}) is {outcome} accurate than keras_geo."


def _spell(interval: Interval) -> str:
    return "{:+.3g} ({:+.3g} to {:+.3g})".format(*interval)
