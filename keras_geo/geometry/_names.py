"""Matches the names in edges and groups to the columns of a table."""

import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from keras_geo._checks import check_size
from keras_geo._data import as_names, locate


class Match(NamedTuple):
    names: tuple[str, ...] | None
    """The columns' names, or None where they go by number."""
    columns: sparse.csr_array
    """`(mentions, columns)`: the columns that each mention refers to."""


def row_names(table: Any) -> tuple[str, ...] | None:
    """Returns the labels of a data frame's rows, unless they are just row numbers."""
    if not hasattr(table, "iloc") or table.index.dtype.kind in "iu":
        return None
    return as_names(table.index)


def match_names(mentions: Sequence[Any], names: Iterable[Any] | None, *, what: str) -> Match:
    """Finds each mention among `names`, by the rule of `locate`.

    Without `names`, integers are column numbers, and anything else is numbered in the order
    of its first mention. A name that repeats, also as "name#2", matches each of its columns.
    """
    # An array with a column of strengths holds its column numbers as floats.
    mentions = [int(m) if _is_whole(m) else m for m in mentions]
    if names is None and mentions and all(isinstance(m, Integral) and m >= 0 for m in mentions):  # type: ignore[operator]
        check_size(what, nodes=max(mentions) + 1)
        return Match(None, _one_hot(np.array(mentions), max(mentions) + 1))
    keys = [str(mention).strip() for mention in mentions]
    known = as_names(dict.fromkeys(keys) if names is None else names)
    if not known:
        raise ValueError(f"{what} names no features. List at least one.")
    check_size(what, nodes=len(known))
    originals = _originals([name.strip() for name in known])
    owners, distinct = pd.factorize(np.array([originals[name.strip()] for name in known], object))
    found = locate([originals.get(key, key) for key in keys], distinct.tolist())
    # One list may spell a name in two ways, and `locate` gives a name only to its exact mention.
    left = np.flatnonzero(found < 0)
    found[left] = locate([keys[number] for number in left], distinct.tolist(), rounding=True)
    unknown = list(dict.fromkeys(key for key, index in zip(keys, found, strict=True) if index < 0))
    if keys and (found < 0).all():
        raise ValueError(
            f"{what} names {unknown[:3]}, and none of its names is among {list(known[:3])} and "
            "the rest. Use the same kind of name in both."
        )
    if unknown:
        warnings.warn(
            f"{what} has {len(unknown):,} unknown names, such as {unknown[:3]}. They are left out.",
            stacklevel=3,
        )
    return Match(known, _one_hot(found, len(distinct)) @ _one_hot(owners, len(distinct)).T)


def _originals(names: list[str]) -> dict[str, str]:
    """Maps each name to itself, and a numbered repeat such as "a#2" to the "a" that it repeats."""
    known, parts = set(names), (name.rpartition("#") for name in names)
    return {
        name: base if base in known and number.isdecimal() else name
        for name, (base, _, number) in zip(names, parts, strict=True)
    }


def _is_whole(mention: Any) -> bool:
    return isinstance(mention, float | np.floating) and mention.is_integer()


def _one_hot(numbers: Any, count: int) -> sparse.csr_array:
    rows = np.flatnonzero(numbers >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, numbers[rows])), (len(numbers), count))
