"""The decorator for every compiled loop."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile with Numba, releasing the GIL and caching on disk. Options go to `njit`.

    Numba notices edits only in the file of the cached function, so a kernel and the kernels
    that it calls share a file.
    """
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # No folder is writable, so there is nowhere to cache.
        return njit(function, **options)


def part(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function that only kernels call, and that allocates nothing.

    It needs no wrapper for Python, which takes as long to compile as the function does. Counting
    references to its arrays would triple its time.
    """
    defaults = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    return kernel(function, **defaults | options)
