"""What a column's name says: whether it is an id, a subject or a position."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import key, preview

_POSITION = re.compile(r"x?(-?\d[\d.,' ]*?(?:e[-+]\d+)?) ?(nm|[uμ]m|cm-1|k?hz|ppm|m?s|da)?")
_WHO = (
    "u?subj(ect)?|patient|participant|volunteer|person|donor|indiv(idual)?|animal|mouse|rat|plant"
)
_SUFFIX = r"[ _.-]?(id|name|nr|no\.?|num|number|code|#)"
# Alone, these may as well be a measurement, a word that is counted, or a gene.
_MAYBE_WHO = "case|pat|pt|child|speaker|user|tree|cow|pig|dog|horse|sheep|bird|fish"
_SUBJECT = re.compile(rf"({_WHO})({_SUFFIX})?|({_MAYBE_WHO}){_SUFFIX}|(?-i:pid|PID)", re.IGNORECASE)
_ID = re.compile(
    rf"(.*[ _.-])?id|(?-i:.*[ _.-][Nn][or]\.?)|(?-i:.*[a-z]I[dD])"
    rf"|(sample|row|specimen|record|cell|gene|probe){_SUFFIX}"
    rf"|id_ref|groups|sample|specimen|barcode|name|index|no\.|#|{_SUBJECT.pattern}",
    re.IGNORECASE,
)
_UNNAMED = re.compile(r"|unnamed: \d+|\.\.\.1|__index_level_\d+__", re.IGNORECASE)
LEAST_POSITIONS = 8
GAP_RATIO = 2.5
"""A step between positions that is this many times the usual one is a gap."""


def is_id(name: str) -> bool:
    return not name[-1:].isdigit() and bool(_ID.fullmatch(name))


def is_subject(name: str) -> bool:
    """Whether a column's name says whom its rows were taken from."""
    return bool(_SUBJECT.fullmatch(name))


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name))


def not_found(option: str, name: str, names: Sequence[str], where: object) -> ValueError:
    guesses = difflib.get_close_matches(name, names[:5_000], n=1)
    advice = f"Did you mean {guesses[0]!r}?" if guesses else f"It has {preview(names)}."
    if list(names[:2]) == ["x0", "x1"]:
        advice = f"Without a header, its columns are called x0 to {names[-1]}."
    elif re.fullmatch(r"x\d+", name):
        advice += " If those are values, say that it has no header, with the `header` option."
    return ValueError(f"The {option} {name!r} is not a column of {where}. {advice}")


def numbered(names: Sequence[str]) -> list[str]:
    """Makes the names distinct: a second "a" becomes "a#2"."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names)
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name}#{seen[name]}" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 or not name else f"{name}#{seen[name]}")
    return distinct


def axis_of(names: Sequence[str]) -> tuple[NDArray[np.float64], set[str]]:
    """Returns the wavelength or time that each name is, or NaN, and the units that they state.

    Numbers are positions only if they step regularly, which numeric ids do not, and do more than
    count the columns.
    """
    found, units, texts = np.full(len(names), np.nan), set(), {}
    for place, name in enumerate(names):
        if (name[:1].isdigit() or name[:1] in "xX-") and (match := _POSITION.fullmatch(key(name))):
            texts[place] = key(match[1]) if match[1] != key(name) else match[1]
            units |= {match[2]} - {None}
    texts = {place: text for place, text in texts.items() if _is_float(text)}
    values = np.array(list(map(float, texts.values())))
    # In "998" and "1,000", the mark is for thousands.
    grouped = np.array([bool(re.match(r"\d[.,]\d{3}$", names[place])) for place in texts], bool)
    is_mixed = np.all(values[~grouped] >= 100) and not grouped.all()
    values[grouped] = np.round(values[grouped] * 1_000) if is_mixed else values[grouped]
    if is_regular(values) and not counts_up(np.sort(values)):
        found[list(texts)] = values
    return found, units


def counts_up(values: NDArray) -> bool:
    return bool(len(values) and values[0] in (0, 1) and np.all(values[1:] == values[:-1] + 1))


def is_regular(values: NDArray) -> bool:
    if len(values) < LEAST_POSITIONS or not np.isfinite(values).all():
        return False
    steps = np.diff(np.sort(values))
    usual = np.median(steps)
    even = (steps >= usual / GAP_RATIO) & (steps <= usual * GAP_RATIO)
    return bool(usual > 0 and even.mean() >= 0.9)


def _is_float(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", text))
