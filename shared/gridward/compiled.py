"""How kernels are compiled, cached and handed their arrays.

Kernels live in `gridward/*/kernels/`. They release the GIL, and divide by zero as numpy does.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.experimental import structref
from numba.extending import lower_builtin, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

# No "nnan" or "ninf": divergence is detected through NaN. No "reassoc": it would undo the
# careful order of the regulators' sums.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nsz"},
}


def _sources_digest() -> str:
    here = Path(__file__)
    sources = [here, *sorted(here.parent.glob("*/kernels/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


_SOURCES_DIGEST = _sources_digest()


def entry(function: Function) -> Function:
    """Compile a kernel that Python calls, and cache it on disk."""
    # numba checks only the function's own file, and would keep the old code of kernels that it
    # calls in other files. The cache is filed under the qualified name.
    function.__qualname__ += f"_{_SOURCES_DIGEST}"
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a kernel that only kernels call.

    It cannot allocate, so it counts no references. It is inlined, because passing a tuple of forty
    arrays takes as long as a small grid's mismatch.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(forceinline=True, **options)(function))


@structref.register
class _HandleType(types.StructRef):
    pass


class Handle(structref.StructRefProxy, Generic[Value]):
    """A tuple of arrays, converted for compiled code once instead of at every call.

    The arrays are shared, not copied. Converting forty of them costs more than a small power flow.
    """

    value: Value


structref.define_proxy(Handle, _HandleType, ["value"])


@entry
def handle_for(value: Value) -> Handle[Value]:
    """Wrap a tuple of arrays."""
    return Handle(value)  # type: ignore[no-untyped-call]


def add_scaled(start: complex, value: complex, factor: float) -> complex:
    """start + value * factor. In a kernel, both parts take one vector instruction."""
    return start + value * factor


@lower_builtin(add_scaled, types.complex128, types.complex128, types.float64)  # type: ignore[untyped-decorator]
def _lower_add_scaled(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pair_type = ir.VectorType(ir.DoubleType(), 2)
    lanes = [ir.IntType(32)(lane) for lane in range(2)]

    def pack(parts: Any) -> Any:
        pair = pair_type(ir.Undefined)
        for lane, part in zip(lanes, parts, strict=True):
            pair = builder.insert_element(pair, part, lane)
        return pair

    start, value = (pack(cgutils.unpack_tuple(builder, number, 2)) for number in arguments[:2])
    product = builder.fmul(value, pack([arguments[2]] * 2), flags=["contract"])
    total = builder.fadd(start, product, flags=["contract", "nsz"])
    parts = [builder.extract_element(total, lane) for lane in lanes]
    return cgutils.make_anonymous_struct(builder, parts)


@type_callable(add_scaled)
def _type_add_scaled(context: Any) -> Any:
    return lambda start, value, factor: types.complex128
