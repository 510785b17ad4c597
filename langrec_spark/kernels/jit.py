"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Serial on purpose: Spark already runs one task per core."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder to cache in: the package is read-only and so is the home folder.
        return numba.njit(**options)(function)
