"""Devices side by side, so that one model's equations run on several at once.

A block holds `LANES` devices of one model, with one row for each field. A device is a record that
starts at its own lane, and whose fields lie a row apart. Equations read like those of one device,
and the loop over the lanes compiles to vector instructions.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gridward.compiled import callback, kernel

LANES = 8
ROW_BYTES = 8 * LANES
_POINTER = numba.types.CPointer(numba.float64)
_SIGNATURE = numba.void(_POINTER, numba.int64, numba.int64)
# `_each_device` is copied for each method of each model, with these three replaced.
_METHOD: Any = None
_DEVICE: Any = None
_BLOCK_SIZE = 0


@functools.cache
def for_each_device(name: str, method: Callable[[Any], None], device: np.dtype[Any]) -> Any:
    """Compile a loop over blocks of devices. `run_at` calls the result's `address`."""
    # Not a closure, because numba would not find that again in its cache.
    constants = {"_METHOD": kernel(method), "_DEVICE": device, "_BLOCK_SIZE": device.itemsize // 8}
    loop = types.FunctionType(_each_device.__code__, globals() | constants)
    loop.__qualname__ = name
    return callback(loop, _SIGNATURE)


def _each_device(memory: Any, blocks: int, lanes: int) -> None:
    """`lanes` is LANES. Told so, the compiler would unroll the loop and not vectorise it."""
    for block in range(blocks):
        for lane in range(lanes):
            _METHOD(_record_at(memory, block * _BLOCK_SIZE + lane, _DEVICE))


def _type_record_at(context: Any, memory: Any, index: Any, device: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.gep(arguments[0], [arguments[1]], inbounds=True)
        return builder.bitcast(start, context.get_value_type(signature.return_type))

    return device.dtype(memory, numba.int64, device), lower


def _type_run_at(context: Any, address: Any, memory: Any, first: Any, blocks: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(memory)(context, builder, arguments[1]).data
        whole = arguments[3].type
        kind = ir.FunctionType(ir.VoidType(), [data.type, whole, whole])
        function = builder.inttoptr(arguments[0], kind.as_pointer())
        builder.call(function, [builder.gep(data, [arguments[2]]), arguments[3], whole(LANES)])

    return numba.void(numba.int64, memory, numba.int64, numba.int64), lower


_record_at: Any = intrinsic(_type_record_at)
run_at: Any = intrinsic(_type_run_at)
"""run_at(address, memory, first, blocks) calls a loop on the blocks that start at `first`."""
