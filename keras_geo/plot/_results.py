"""Pictures of how an estimator was tuned, and of how it compares."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from keras_geo.evaluate import Comparison
from keras_geo.plot._canvas import ACCENT, FAINT, INK, Picture, new_picture


def comparison(result: Comparison) -> Picture:
    """Draws each model's error, and its paired difference from keras_geo's, with 95% intervals."""
    table = result.table.iloc[::-1]
    # A guess that is far worse than every model would squeeze them together.
    if len(table) > 2 and table["low"].iloc[0] > 2 * table["high"].iloc[1:].max():
        table = table.iloc[1:]
    picture, (left, right) = new_picture(2, 9, 1.4 + 0.32 * len(table))
    colours = [ACCENT if name == "keras_geo" else INK for name in table.index]
    right.axvline(0, color=FAINT, linewidth=1)
    for axes, columns in ((left, table.columns[:3]), (right, table.columns[3:])):
        value, low, high = table[columns].to_numpy().T
        axes.hlines(range(len(table)), low, high, colours)
        axes.scatter(value, range(len(table)), c=colours, zorder=2)
        axes.set_yticks(range(len(table)), table.index if axes is left else [""] * len(table))
        axes.set_ylim(-0.6, len(table) - 0.4)
    left.set_xlabel(result.metric)
    right.set_xlabel("above keras_geo by (right of 0: keras_geo is better)")
    if result.verdict:
        picture.suptitle(f"Does the geometry help? Verdict: {result.verdict}")
    return picture


def training(estimator: Any) -> Picture:
    """Draws the held-out loss of an estimator's leading paths at each penalty that was tried.

    Heads are solved exactly, so the penalty stands where a network's epochs would: less of it
    fits the training rows more closely. A dot marks the choice. For `paths="network"`, it draws
    the training loss by epoch.
    """
    check_is_fitted(estimator)
    picture, (axes,) = new_picture(1, 8, 4.6)
    paths = estimator.paths_
    if estimator.paths == "network":
        axes.plot(*np.transpose(paths["curve"][0]), color=INK)
        axes.set(xlabel="epoch", ylabel="training loss", ylim=(0, None))
        return picture
    for path in paths[paths["share"] > 0].head(6).itertuples():
        penalties, losses = np.reshape(path.curve, (-1, 2)).T
        (line,) = axes.plot(penalties, losses, label=f"{path.share:.0%}  {path.path}")
        axes.plot(path.penalty, path.loss, "o", color=line.get_color())
    axes.set(xscale="log", xlabel="penalty", ylabel="held-out loss (guessing is 1)")
    axes.set_ylim(bottom=0)
    axes.invert_xaxis()
    picture.legend(
        title="share of the model", loc="outside lower center", frameon=False, fontsize=8
    )
    return picture
