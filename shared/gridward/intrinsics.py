"""What kernels need and numba lacks: cheap ways to pass many arrays, and one vector instruction."""

from typing import Any, Generic, TypeVar

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.experimental import structref
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    register_model,
    type_callable,
)

from gridward.compiled import entry

Value = TypeVar("Value")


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


def by_reference(value: Value) -> Value:
    """The same named tuple, which kernels then pass as one pointer. It lives as long as the caller.

    numba passes a tuple as all of its words, and a thousand of them make each call slow to compile.
    """
    return value


class _ReferenceType(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"reference({target})")


register_model(_ReferenceType)(models.OpaqueModel)


@type_callable(by_reference)
def _type_by_reference(context: Any) -> Any:
    return lambda value: _ReferenceType(value)


@lower_builtin(by_reference, types.BaseNamedTuple)  # type: ignore[untyped-decorator]
def _lower_by_reference(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)


@infer_getattr
class _ReferenceFields(AttributeTemplate):
    key = _ReferenceType

    def generic_resolve(self, reference: Any, name: str) -> Any:  # type: ignore[override]
        return dict(zip(reference.target.fields, reference.target, strict=True)).get(name)


@lower_getattr_generic(_ReferenceType)  # type: ignore[untyped-decorator]
def _lower_field(context: Any, builder: Any, reference: Any, pointer: Any, name: str) -> Any:
    target, index = reference.target, reference.target.fields.index(name)
    typed = builder.bitcast(pointer, context.get_value_type(target).as_pointer())
    field = builder.load(cgutils.gep_inbounds(builder, typed, 0, index))
    return impl_ret_borrowed(context, builder, target[index], field)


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
    return lambda start, value, factor: value if value == types.complex128 else None
