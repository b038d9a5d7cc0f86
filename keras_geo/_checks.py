"""Argument checks and size limits, worded the same way throughout the package."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

MAX_NODES = 20_000_000
MAX_EDGES = 200_000_000


def check_count(name: str, value: Any, *, minimum: int = 1) -> int:
    """Returns `value` as an `int`, or explains why it is not a count."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(
            f"`{name}` must be a whole number of at least {minimum}, but it is {value!r}. "
            f"Pass an integer, such as {minimum + 1}."
        )
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuses a `value` that is not among `choices`."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(
            f"`{name}` cannot be {value!r}. Choose one of {', '.join(map(repr, choices))}."
        )


def check_size(what: str, *, nodes: int = 0, edges: int = 0) -> None:
    """Refuses a size past the limits. Call it before the memory is taken."""
    if nodes > MAX_NODES:
        raise ValueError(
            f"{what} has {nodes:,} nodes, and the limit is {MAX_NODES:,}. "
            "Crop or downsample the features first."
        )
    if edges > MAX_EDGES:
        raise ValueError(
            f"{what} needs {edges:,} edges, and the limit is {MAX_EDGES:,}. "
            "Use smaller neighbourhoods or fewer nodes."
        )
