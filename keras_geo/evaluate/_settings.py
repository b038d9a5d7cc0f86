"""Library settings that hold during a fit, and are put back after it."""

import contextlib
from collections.abc import Iterator
from functools import cache
from typing import Any

import keras
from threadpoolctl import ThreadpoolController

_MANY_ROWS = 2_000

_controller = cache(ThreadpoolController)


def limit_threads(rows: int) -> Any:
    """Returns a context in which BLAS has one thread, unless there are many rows.

    NumPy and SciPy each have a pool whose idle threads spin, so short calls that alternate
    between them are faster without either: by a third on an idle machine, and more on a busy one.
    """
    return _controller().limit(limits=1 if rows < _MANY_ROWS else None, user_api="blas")


@contextlib.contextmanager
def single_precision() -> Iterator[None]:
    """Makes this thread's new layers float32. Heads that are solved exactly need the digits."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)
