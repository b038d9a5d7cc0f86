"""Tells a spreadsheet's rows of data from its notes and totals."""

import re
from collections.abc import Iterator

import numpy as np

from keras_geo._data import preview
from keras_geo.files._sheets import HEAD_ROWS, Sheet, head_first, join

# Alone, these are as likely to be a name or a gene.
_DOUBTFUL = re.compile(r"sd|std|min|max", re.IGNORECASE)
_SUMMARY = re.compile(
    rf"((grand )?totals?|sum|average|avg|mean|median|stdev|{_DOUBTFUL.pattern}):?", re.IGNORECASE
)


def data_rows(sheets: Iterator[Sheet], notes: list[str]) -> Iterator[Sheet]:
    """Yields the rows of data, and adds a note that names the others.

    A note is text alone in the first column, and unlike the ids there. Totals are the rows at the
    foot that are called "Total", "Mean" or the like, and whatever follows them.
    """
    waiting: list[Sheet] = []
    left_out: list[str] = []
    labels: set[str] = set()
    longest = None
    for block in head_first(sheets):
        block = join([*waiting, block])
        first, alone = block.text(0), block.is_blank(slice(1, None))
        if longest is None:
            ids = np.flatnonzero((block.is_word(0) & ~alone)[:HEAD_ROWS])
            longest = max((len(first[row].split()) for row in ids), default=0)
        is_note = alone & block.is_word(0) & (len(block.names) > 1)
        for row in np.flatnonzero(is_note):
            is_note[row] = len(first[row].split()) > longest or not re.search(r"\w", first[row])
        # Rows that may turn out to be the foot are held back until the file ends.
        end = len(first)
        while end and (alone[end - 1] or _is_summary(block.take([end - 1]))):
            end -= 1
        end = len(first) if len(block.names) == 1 else end
        labels.update(text for text in first[:end] if text.isalpha() and _SUMMARY.fullmatch(text))
        left_out += [first[row] for row in np.flatnonzero(is_note)]
        data, foot = (block.take(part).take(~is_note[part]) for part in np.s_[:end, end:])
        waiting = [foot] if len(foot.lines) else []
        if len(data.lines):
            yield data
    for foot in waiting:
        first = foot.text(0)
        totals = [text for text in first if _SUMMARY.fullmatch(text)]
        totals = [text for text in totals if text not in labels and totals.count(text) == 1]
        is_sure = len(totals) > 1 or not all(map(_DOUBTFUL.fullmatch, totals))
        end = first.index(totals[0]) if is_sure else len(first)
        left_out += filter(None, first[end:])
        if end:
            yield foot.take(slice(end))
    if left_out:
        notes.append(f"Left out as notes or totals: {preview([t[:60] for t in left_out])}.")


def _is_summary(row: Sheet) -> bool:
    """A row with other text, such as a class, is a sample whatever it is called."""
    words = [row.text(column)[0] for column in np.flatnonzero(row.is_word()[0])[:3]]
    return bool(_SUMMARY.fullmatch(row.text(0)[0])) and all(w[0] in "#-" for w in words[1:])
