"""Keeps small linear algebra on one thread."""

from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_MANY_ROWS = 2_000

_controller = cache(ThreadpoolController)


def limit_threads(rows: int) -> Any:
    """Returns a context in which BLAS has one thread, unless there are many rows.

    NumPy and SciPy each have a pool whose idle threads spin, so short calls that alternate
    between them are faster without either: by a third on an idle machine, and more on a busy one.
    """
    return _controller().limit(limits=1 if rows < _MANY_ROWS else None, user_api="blas")
