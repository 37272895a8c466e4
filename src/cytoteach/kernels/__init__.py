"""Compiled loops that several parts share, and the decorator for all compiled loops."""

from collections.abc import Callable
from typing import Any, cast

import numba


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL and start no threads of their own."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
