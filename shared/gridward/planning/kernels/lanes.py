"""Numbers that are `LANES` wide, so that the solver's own kernels run several cases at once.

A wide number has the arithmetic of a float or a complex, lane by lane, in vector instructions.
A plain number that meets one stands for the same value in every lane.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.typeconv.castgraph import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    overload,
    overload_attribute,
    overload_method,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array

from gridward.intrinsics import add_scaled

LANES = 8
VECTOR_BYTES = 8 * LANES
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZEROS = _VECTOR([0.0] * LANES)
_FLAGS = ("contract", "nsz")
_INLINE: Any = {"jit_options": {"forceinline": True, "_nrt": False, "fastmath": set(_FLAGS)}}


class _Wide(types.Type):
    """One vector for a real number; for a complex one, a second for its imaginary part."""

    def __init__(self, parts: int, stored_as_single: bool = False) -> None:
        self.parts, self.stored_as_single = parts, stored_as_single
        super().__init__(f"wide({parts}, {stored_as_single})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if _parts_of(other) <= self.parts else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if _parts_of(other) <= self.parts else None


class _WideRecord(types.Record):
    @property
    def dtype(self) -> Any:
        """numpy has no wide numbers, and so sees only bytes."""
        return np.dtype((np.void, self.size))


REAL, COMPLEX = _Wide(1), _Wide(2)
# Newton's method needs an exact mismatch, but only a near Jacobian: at half the size, it stays in
# the cache.
_FIELDS: Any = [
    (name, {"type": _Wide(2, stored_as_single=True), "offset": VECTOR_BYTES * place})
    for place, name in enumerate(("by_real", "by_imag"))
]
register_model(_WideRecord)(models.RecordModel)
BLOCK = _WideRecord(_FIELDS, 2 * VECTOR_BYTES, aligned=True)


@register_model(_Wide)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Wide) -> None:
        super().__init__(manager, kind, ir.ArrayType(_VECTOR, kind.parts))  # type: ignore[no-untyped-call]
        self._stored = ir.VectorType(ir.FloatType(), LANES) if kind.stored_as_single else _VECTOR

    def get_data_type(self) -> Any:
        return ir.ArrayType(self._stored, self.be_type.count)

    def as_data(self, builder: Any, value: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, value)
        return cgutils.pack_array(builder, [builder.fptrunc(it, self._stored) for it in parts])

    def from_data(self, builder: Any, value: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, value)
        return cgutils.pack_array(builder, [builder.fpext(it, _VECTOR) for it in parts])


def _parts_of(kind: Any) -> float:
    if isinstance(kind, _Wide):
        return kind.parts
    if isinstance(kind, types.Number):
        return 2 if isinstance(kind, types.Complex) else 1
    return math.inf


def _result_type(*kinds: Any) -> _Wide | None:
    """None leaves an operation on plain numbers to numba."""
    if not any(isinstance(kind, _Wide) for kind in kinds):
        return None
    return {1.0: REAL, 2.0: COMPLEX}.get(max(map(_parts_of, kinds)))


def _vectors(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """The real and imaginary parts of any number, as vectors."""
    if isinstance(kind, _Wide):
        return [*cgutils.unpack_tuple(builder, value, kind.parts), _ZEROS][:2]
    number = context.cast(builder, value, kind, types.complex128)
    firsts = (
        builder.insert_element(_ZEROS, part, ir.IntType(32)(0))
        for part in cgutils.unpack_tuple(builder, number, 2)
    )
    first_everywhere = ir.VectorType(ir.IntType(32), LANES)([0] * LANES)
    return [builder.shuffle_vector(first, first, first_everywhere) for first in firsts]


@lower_cast(_Wide, _Wide)  # type: ignore[untyped-decorator]
@lower_cast(types.Number, _Wide)  # type: ignore[untyped-decorator]
def _widen(context: Any, builder: Any, source: Any, target: _Wide, value: Any) -> Any:
    return cgutils.pack_array(builder, _vectors(context, builder, source, value)[: target.parts])


def _define(functions: list[Any], formula: Any, arity: int = 2, gives: Any = None) -> None:
    """`formula` takes a builder and each argument's two vectors, and gives the result's."""

    def result_type(*kinds: Any) -> Any:
        return _result_type(*kinds) and (gives or _result_type(*kinds))

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = [
            _vectors(context, builder, *it) for it in zip(signature.args, arguments, strict=True)
        ]
        if all(_parts_of(kind) == 1 for kind in signature.args):
            pairs = [pair[:1] for pair in pairs]
        return cgutils.pack_array(builder, formula(builder, *pairs)[: signature.return_type.parts])

    typer = (lambda a: result_type(a)) if arity == 1 else (lambda a, b: result_type(a, b))
    patterns = [(_Wide, _Wide), (_Wide, types.Number), (types.Number, _Wide)]
    for function in functions:
        type_callable(function)(lambda context: typer)
        for pattern in patterns if arity == 2 else [(_Wide,)]:
            lower_builtin(function, *pattern)(lower)


def _part_by_part(instruction: str) -> Any:
    return lambda builder, *pairs: [
        getattr(builder, instruction)(*parts, flags=_FLAGS) for parts in zip(*pairs, strict=True)
    ]


def _product(builder: Any, first: Any, second: Any) -> list[Any]:
    terms = [builder.fmul(a, b, flags=_FLAGS) for a in first for b in second]
    if len(terms) == 1:
        return terms
    return [
        builder.fsub(terms[0], terms[3], flags=_FLAGS),
        builder.fadd(terms[1], terms[2], flags=_FLAGS),
    ]


def _quotient(builder: Any, first: Any, second: Any) -> list[Any]:
    [numerator], [denominator] = first, second  # real numbers only
    return [builder.fdiv(numerator, denominator, flags=_FLAGS)]


def _root(builder: Any, pair: Any) -> list[Any]:
    kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{LANES}f64"
    return [builder.call(cgutils.get_or_insert_function(builder.module, kind, name), pair)]


def _comparison(symbol: str) -> Any:
    """1.0 in the lanes where it holds, and 0.0 in the rest."""
    return lambda builder, a, b: [builder.uitofp(builder.fcmp_ordered(symbol, *a, *b), _VECTOR)]


def _imaginary_part(value: Any) -> Any:
    raise NotImplementedError("only for kernels")


_define([operator.add, operator.iadd], _part_by_part("fadd"))
_define([operator.sub, operator.isub], _part_by_part("fsub"))
_define([operator.neg], _part_by_part("fneg"), arity=1)
_define([operator.mul, operator.imul], _product)
_define([operator.truediv], _quotient)
_define([operator.gt], _comparison(">"))
_define([operator.eq], _comparison("=="))
_define([math.sqrt], _root, arity=1)
_define([float], lambda builder, pair: pair, arity=1, gives=REAL)
_define([_imaginary_part], lambda builder, pair: pair[1:], arity=1, gives=REAL)
_define([complex], lambda builder, pair: pair, arity=1)
_define([complex], lambda builder, real, imag: [*real, *imag], gives=COMPLEX)
overload_attribute(_Wide, "real", **_INLINE)(lambda it: lambda it: float(it))
overload_attribute(_Wide, "imag", **_INLINE)(lambda it: lambda it: _imaginary_part(it))
overload_method(_Wide, "conjugate", **_INLINE)(lambda it: lambda it: complex(it.real, -it.imag))


@overload(add_scaled, **_INLINE)
def _wide_add_scaled(start, value, factor):  # type: ignore[no-untyped-def]
    if not isinstance(value, _Wide):
        return None
    return lambda start, value, factor: start + complex(value.real * factor, value.imag * factor)


def _type_in_lane(context: Any, value: Any, lane: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, arguments[0], value.parts)
        parts = [builder.extract_element(vector, arguments[1]) for vector in vectors]
        return cgutils.make_anonymous_struct(builder, parts) if value == COMPLEX else parts[0]

    return (types.complex128 if value == COMPLEX else types.float64)(value, types.int64), lower


def _type_lane_numbers(context: Any) -> Any:
    numbers = ir.ArrayType(_VECTOR, 1)([_VECTOR([float(lane) for lane in range(LANES)])])
    return REAL(), lambda context, builder, signature, arguments: numbers


def _type_as_wide(context: Any, memory: Any, plain: Any) -> Any:
    element = {types.float64: REAL, types.complex128: COMPLEX}.get(plain.dtype, BLOCK)
    wide = types.Array(element, 1, "C")

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(memory)(context, builder, arguments[0])
        model = context.make_array(plain)(context, builder, arguments[1])
        result = context.make_array(wide)(context, builder)
        size = model.itemsize.type(context.get_abi_sizeof(context.get_data_type(element)))
        data = builder.bitcast(source.data, result.data.type)
        populate_array(result, data, [model.nitems], [size], size, source.meminfo)
        context.nrt.incref(builder, memory, arguments[0])
        return result._getvalue()

    return wide(memory, plain), lower


in_lane: Any = intrinsic(_type_in_lane)
"""in_lane(value, lane) is the plain number in one lane."""
lane_numbers: Any = intrinsic(_type_lane_numbers)
"""lane_numbers() holds 0, 1, 2 and so on."""
as_wide: Any = intrinsic(_type_as_wide)
"""as_wide(memory, plain) views aligned bytes as an array like `plain`, but of wide numbers."""
