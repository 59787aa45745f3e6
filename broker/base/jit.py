"""The one way in which functions are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., object])
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def compiled(function: _F) -> _F:
    """numba's cache notices changes in one file only, so compiled callers stay with callees."""
    return cast(_F, numba.njit(**_OPTIONS)(function))


def inlined(function: _F) -> _F:
    """For a helper that an inner loop hands arrays to: each call would count their references."""
    return cast(_F, numba.njit(**_OPTIONS, forceinline=True)(function))
