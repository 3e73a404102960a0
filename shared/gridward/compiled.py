"""How kernels are compiled and cached.

Kernels live in `gridward/*/kernels/` and `gridward/*/models/`.
 They release the GIL, and divide by zero as numpy does.
"""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf": divergence is detected through NaN. No "reassoc": it would undo the
# careful order of the regulators' sums.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nsz"},
}
_INNER_OPTIONS = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}


@functools.cache
def _sources_digest(package: str) -> str:
    """Of all that a package's kernels can call: its own, and those of the shared solver."""
    here = Path(__file__)
    sources = [here, here.with_name("intrinsics.py")]
    for name in sorted({package, "powerflow"}):
        for folder in ("kernels", "models"):
            sources += sorted(here.parent.glob(f"{name}/{folder}/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


def _versioned(function: Function) -> Function:
    """numba checks only a function's own file, and would keep the old code of what it calls."""
    function.__qualname__ += "_" + _sources_digest(function.__module__.split(".")[1])
    return function


def entry(function: Function) -> Function:
    """Compile a kernel that Python calls, and cache it on disk."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(_versioned(function)))


def callback(function: Callable[..., None], signature: Any) -> Any:
    """Compile a kernel that is called by its `address`, and cache it on disk."""
    options: dict[str, Any] = _OPTIONS | {"_nrt": False}
    del options["nogil"]
    return numba.cfunc(signature, cache=True, **options)(_versioned(function))


def kernel(function: Function) -> Function:
    """Compile a kernel that only kernels call.

    It cannot allocate, so it counts no references. It is inlined, because passing a tuple of forty
    arrays takes as long as a small grid's mismatch.
    """
    return cast(Function, numba.njit(forceinline=True, **_INNER_OPTIONS)(function))


def routine(function: Function) -> Function:
    """A `kernel` that is too long to inline at each of its calls."""
    return cast(Function, numba.njit(forceinline=False, **_INNER_OPTIONS)(function))


def allocator(function: Function) -> Function:
    """A function that only entries call, and that may allocate arrays which Python cannot hold."""
    options: dict[str, Any] = _INNER_OPTIONS | {"_nrt": True}
    return cast(Function, numba.njit(**options)(function))


def view(function: Function) -> Function:
    """A `kernel` that returns a slice. Without reference counts, numba allows that only inline."""
    return cast(Function, numba.njit(inline="always", **_INNER_OPTIONS)(function))
