"""Products that keep float32's digits on devices that round their inputs to TF32 or bfloat16."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from keras import ops

from keras_geo._backend import bfloat16_parts

Tensor = Any

SPLIT_PRODUCTS = ContextVar("split_products", default=False)
"""`export` sets this while it traces the layers whose rounding would show in a prediction."""


def product(
    multiply: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor, parts: int = 2
) -> Tensor:
    """Returns `multiply(a, b)`, which is linear in each, or the same as a sum of exact products.

    Each of the `parts` keeps eight more bits. Two cost three products, and three cost six.
    """
    if not SPLIT_PRODUCTS.get() or ops.dtype(a) != "float32":
        return multiply(a, b)
    b = ops.convert_to_tensor(b)
    terms = [
        multiply(left, right)
        for rank, left in enumerate(bfloat16_parts(a, parts))
        for right in bfloat16_parts(b, parts - rank)
    ]
    return sum(reversed(terms[:-1]), terms[-1])
