"""What a column's name says: whether it is an id, a subject or a position."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import key, preview

_POSITION = re.compile(r"x?(-?\d+(?:\.\d+)?) ?(?:nm|[uμ]m|cm-1|k?hz|ppm|m?s|da)?")
_SUBJECT = "subject|patient|participant|person|donor|animal|mouse|individual"
_ID = re.compile(
    rf"(.*[ _.-])?id|(sample|row|specimen|record|cell|gene|probe|{_SUBJECT})[ _.-]?"
    rf"(id|name|no|number)|{_SUBJECT}|sample|barcode|name|index|no\.|#"
)
_LEAST_POSITIONS = 8


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(key(name)))


def is_subject(name: str) -> bool:
    """Whether a column's name says whom its rows were taken from."""
    return is_id(name) and bool(re.match(_SUBJECT, key(name)))


def not_found(option: str, name: str, names: Sequence[str], where: object) -> ValueError:
    guesses = difflib.get_close_matches(name, names[:5_000], n=1)
    advice = f"Did you mean {guesses[0]!r}?" if guesses else f"It has {preview(names)}."
    return ValueError(f"The {option} {name!r} is not a column of {where}. {advice}")


def numbered(names: Sequence[str]) -> list[str]:
    """Makes the names distinct: a second "a" becomes "a#2"."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 or not name else f"{name}#{seen[name]}")
    return distinct


def positions(names: Sequence[str]) -> NDArray[np.float64] | None:
    """Returns the wavelengths or times that the names are, if they step as regularly as those do.

    Numbers that only count the columns are no positions, and nor are ids, which step unevenly.
    """
    matches = [_POSITION.fullmatch(key(name)) for name in names]
    found = np.array([float(match[1]) for match in matches if match])
    if len(found) < max(len(names), _LEAST_POSITIONS):
        return None
    steps = np.diff(np.sort(found))
    usual = np.median(steps)
    counts_columns = found.min() in (0, 1) and np.all(steps == 1)
    regular = usual > 0 and np.mean((steps >= usual / 2.5) & (steps <= usual * 2.5)) >= 0.9
    return found if regular and not counts_columns else None


def beside_positions(names: Sequence[str]) -> NDArray[np.bool_]:
    """Marks the few other names among wavelengths, which are mostly further lab results."""
    others = np.array([not _POSITION.fullmatch(key(name)) for name in names], bool)
    if not 0 < others.sum() <= len(names) / 10:
        return np.zeros_like(others)
    return others & (positions(np.array(names)[~others].tolist()) is not None)
