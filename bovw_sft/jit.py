"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything that lets LLVM vectorise sums, but not the assumption that infinities and NaNs never occur.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk. Kernels release the interpreter lock, so threads run them in parallel."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A kernel that makes no array. It is merged into its callers, and spares them numba's reference counting."""
    return cast(Function, numba.njit(**_OPTIONS, forceinline=True, _nrt=False)(function))
