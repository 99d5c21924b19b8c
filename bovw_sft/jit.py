"""How hot loops are compiled."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from bovw_sft.errors import UserError

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything that lets LLVM vectorise sums, but not the assumption that infinities and NaNs never occur.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_IMPORTS = re.compile(rb"^from ([\w.]+) import", re.MULTILINE)
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk. Kernels release the interpreter lock, so threads run them in parallel."""
    return _compiled(function)


def inlined(function: Function) -> Function:
    """A kernel that makes no array. It is merged into its callers, and spares them numba's reference counting."""
    return _compiled(function, forceinline=True, _nrt=False)


def _compiled(function: Function, **options: Any) -> Function:
    try:
        compiled = numba.njit(**_OPTIONS, **options)(function)
    except RuntimeError as error:  # nothing is compiled yet, so only the search for a cache folder can fail
        raise UserError(
            "compiled code cannot be kept, since neither the installation nor ~/.cache is writable; "
            "set NUMBA_CACHE_DIR to a folder that this user can write"
        ) from error
    # numba watches only a kernel's own file, and would keep old copies of the kernels and constants that it imports.
    file = Path(function.__code__.co_filename)
    compiled._cache._cache_file._source_stamp = _stamp(file, file.parents[function.__module__.count(".")])
    return cast(Function, compiled)


@cache
def _stamp(file: Path, root: Path) -> bytes:
    """A hash of a module and of those under `root` that it imports from, directly or not."""
    source = file.read_bytes()
    imported = (root / f"{name.decode().replace('.', '/')}.py" for name in _IMPORTS.findall(source))
    return hashlib.sha256(source + b"".join(_stamp(other, root) for other in imported if other.is_file())).digest()
