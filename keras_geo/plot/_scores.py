"""Pictures of how well a model predicts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from sklearn.metrics import roc_curve

from keras_geo.evaluate import Score
from keras_geo.plot._canvas import ACCENT, FAINT, INK, MAX_SHAPES, Picture, literal, new_picture

_NAMED_CLASSES, _COUNTED_CLASSES, _COLOURED_CLASSES = 30, 12, 10
_MOST_CURVES, _NAMED_ROWS = 50, 3


def score(result: Score) -> Picture:
    """Draws predicted against measured, or the confusion matrix, ROC curves and calibration.

    Args:
        result: From `kg.score`, or the `score` of a comparison.
    """
    if not isinstance(result, Score):
        raise TypeError(
            f"`plot.score` takes one Score, but this is a {type(result).__name__}. Pass a "
            "comparison's `score`, or of several targets one."
        )
    if result.confusion is None:
        return _quantity(result)
    picture, (left, middle, right) = new_picture(3, 11, 3.8)
    _draw_confusion(left, result.confusion)
    _draw_roc(middle, result)
    _draw_calibration(right, result)
    for axes in (middle, right):
        axes.plot([0, 1], [0, 1], color=FAINT, linewidth=1, zorder=0)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return picture


def _quantity(result: Score) -> Picture:
    picture, (left, right) = new_picture(2, 9, 4.2)
    rows, values = result.predictions, result.table["value"]
    style = {
        "s": np.clip(4_000 / len(rows), 4, 26),
        "c": INK,
        "alpha": 0.7,
        "linewidths": 0,
        "rasterized": len(rows) > MAX_SHAPES,
    }
    ends = np.quantile(rows[["measured", "prediction"]], [0, 1])
    left.plot(ends, ends, color=FAINT, linewidth=1, zorder=0)
    left.scatter(rows["measured"], rows["prediction"], **style)
    left.set(xlabel="measured", ylabel="predicted", aspect="equal")
    left.set_title(f"RMSE {values['RMSE']:.3g}, R² {values['R2']:.3f}", fontsize=10)
    right.axhline(0, color=FAINT, linewidth=1, zorder=0)
    right.scatter(rows["measured"], rows["error"], **style)
    right.set(xlabel="measured", ylabel="predicted less measured")
    right.set_title("The errors, with the largest named", fontsize=10)
    for name, row in result.worst(_NAMED_ROWS).iterrows():
        side = -1 if row["measured"] > np.mean(right.get_xlim()) else 1
        right.annotate(
            literal(name, 20),
            (row["measured"], row["error"]),
            (5 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            color=ACCENT,
            fontsize=8,
        )
    return picture


def _draw_confusion(axes: Any, confusion: pd.DataFrame) -> None:
    counts, size = confusion.to_numpy(), len(confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
    axes.spines[:].set_visible(True)
    axes.set(xlabel="predicted", ylabel="measured")
    axes.set_title("Confusion matrix", fontsize=10)
    names = [literal(name, 20) for name in confusion.index] * (size <= _NAMED_CLASSES)
    points = min(9, 170 / size)
    slant = {"rotation": 35, "ha": "right"} if len("".join(names)) > 28 else {}
    axes.set_xticks(range(len(names)), names, fontsize=points, **slant)
    axes.set_yticks(range(len(names)), names, fontsize=points)
    for row, column in np.argwhere(counts) if size <= _COUNTED_CLASSES else ():
        colour = "white" if shares[row, column] > 0.5 else "black"
        text = str(counts[row, column])
        axes.text(column, row, text, ha="center", va="center", c=colour, size=min(12, 70 / size))


def _draw_roc(axes: Any, result: Score) -> None:
    """Draws each class against the rest: of two only the second, and of very many the hardest."""
    assert result.classes is not None
    areas, measured = result.classes["AUC"], result.predictions["measured"].to_numpy()
    probabilities = result.probabilities()
    shown = areas.iloc[int(len(areas) == 2) :].dropna()
    shown = shown.nsmallest(_MOST_CURVES) if len(shown) > _MOST_CURVES else shown
    lines, is_few = [], len(shown) <= _COLOURED_CLASSES
    for number, name in enumerate(shown.index):
        curve = roc_curve(measured == name, probabilities[:, areas.index.get_loc(name)])[:2]
        colour = colormaps["tab10"](number) if is_few else (INK, 0.35)
        lines += axes.plot(*curve, color=colour, linewidth=1.4)
    if is_few and lines:
        names = [f"{literal(name, 16)}: {area:.3f}" for name, area in shown.items()]
        axes.legend(lines, names, title="AUC", loc="lower right", frameon=False, fontsize=8)
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    which = f" of the {len(shown)} hardest classes" if areas.count() > _MOST_CURVES else ""
    axes.set_title(f"ROC curve{'s' * (len(shown) > 1)}{which}", fontsize=10)


def _draw_calibration(axes: Any, result: Score) -> None:
    assert result.calibration is not None
    assert result.classes is not None
    bins, classes = result.calibration, result.classes.index
    axes.vlines(bins["probability"], bins["low"], bins["high"], INK, linewidth=1)
    axes.plot(bins["probability"], bins["observed"], "o", color=INK)
    which = literal(classes[1], 20) if len(classes) == 2 else "the likeliest class"
    axes.set(xlabel=f"probability of {which}", ylabel="share in which it is right")
    axes.set_title("Calibration, with 95% intervals", fontsize=10)
