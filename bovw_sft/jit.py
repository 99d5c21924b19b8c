"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from bovw_sft.errors import UserError

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything that lets LLVM vectorise sums, but not the assumption that infinities and NaNs never occur.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk. Kernels release the interpreter lock, so threads run them in parallel."""
    return _compiled(function)


def inlined(function: Function) -> Function:
    """A kernel that makes no array. It is merged into its callers, and spares them numba's reference counting."""
    return _compiled(function, forceinline=True, _nrt=False)


def _compiled(function: Function, **options: Any) -> Function:
    try:
        return cast(Function, numba.njit(**_OPTIONS, **options)(function))
    except RuntimeError as error:  # nothing is compiled yet, so only the search for a cache folder can fail
        raise UserError(
            "compiled code cannot be kept, since neither the installation nor ~/.cache is writable; "
            "set NUMBA_CACHE_DIR to a folder that this user can write"
        ) from error
