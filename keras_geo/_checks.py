"""Argument checks and size limits, worded the same way throughout the package."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_NODES = 20_000_000
MAX_EDGES = 200_000_000
MAX_VALUE = 8e37
"""A quarter of the largest float32, so that sums and differences of two stay finite."""
MIN_SCALE = 1e-35
"""Single precision loses its digits below this, so a smaller deviation counts as none."""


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


def check_flags(name: str, value: Any, count: int) -> tuple[bool, ...]:
    """Returns a bool for each of `count` axes, given one for all or one for each."""
    flags = np.full(count, value) if np.ndim(value) == 0 else np.asarray(value)
    if flags.dtype != bool or flags.shape != (count,):
        raise ValueError(
            f"`{name}` is {value!r}, and there {'is 1 axis' if count == 1 else f'are {count} axes'}"
            ". Pass True, False, or one of them per axis."
        )
    return tuple(flags.tolist())


def check_positive(name: str, value: Any) -> float:
    """Returns `value` as a `float`, or explains why it is not a length."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"`{name}` is {value!r}. Pass a finite number above 0.")
    return float(value)


def check_finite(name: str, values: Any, *, ndim: int) -> NDArray[np.float64]:
    """Returns `values` as a non-empty float array with `ndim` axes and no NaN or infinity."""
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"`{name}` must hold only numbers ({error}). Leave out the rest."
        ) from None
    if array.ndim != ndim or not array.size:
        layout = "one number" if ndim == 1 else "one row of numbers"
        raise ValueError(f"`{name}` has shape {array.shape}. Pass {layout} per feature.")
    wrong = np.argwhere(~np.isfinite(array))
    if wrong.size:
        raise ValueError(
            f"`{name}{wrong[0].tolist()}` is {array[*wrong[0]]}. "
            "Give it a finite value, or leave that feature out."
        )
    return array


def rounding(coords: Any) -> float:
    """Returns how far the type that coordinates came in may have moved a distance between them."""
    values = np.asarray(coords)
    eps = np.finfo(values.dtype if values.dtype == np.float32 else float).eps
    return 2 * float(eps) * float(np.abs(values.astype(float)).max())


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
