"""Dataclasses to protobuf messages and back.

A message and its dataclass share their field names, so one conversion serves every pair. Arrays
become `Array`; the enum value "nose" becomes `STOP_REASON_NOSE`; None and defaults are left unset.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message
from numpy.typing import NDArray

from gridward import stored
from gridward.errors import InvalidInputError
from gridward.pmu.phasors import Currents, Phasors
from gridward.shortterm.event import Event
from gridward.v1 import array_pb2, event_pb2, phasors_pb2

Wire = TypeVar("Wire", bound=Message)
Value = TypeVar("Value")

_MAX_AXES = 4
_DTYPES: dict[array_pb2.ElementType.ValueType, np.dtype[Any]] = {
    array_pb2.ELEMENT_TYPE_FLOAT32: np.dtype("<f4"),
    array_pb2.ELEMENT_TYPE_FLOAT64: np.dtype("<f8"),
    array_pb2.ELEMENT_TYPE_INT64: np.dtype("<i8"),
}
_ELEMENT_TYPES = {dtype: element_type for element_type, dtype in _DTYPES.items()}


def to_message(kind: type[Wire], value: object) -> Wire:
    """The message for a dataclass or named tuple."""
    try:
        return kind(**_outgoing_fields(kind.DESCRIPTOR, value))
    except ValueError as error:  # a number too large for its field
        raise InvalidInputError(f"{kind.__name__}: {error}") from None


def from_message(kind: type[Value], message: Message, base: Value | None = None) -> Value:
    """The dataclass for a message. Unset fields come from `base`, or else take their defaults."""
    return stored.checked(kind, (vars(base) if base else {}) | fields_of(message))


def phasors_from(message: phasors_pb2.Phasors) -> Phasors:
    """Apart from the rest, because ids travel as lists."""
    given, currents = message.currents, None
    if given.branch_ids or given.bus_ids:
        ids = np.array(given.branch_ids, np.int64), np.array(given.bus_ids, np.int64)
        currents = Currents(
            *ids, array_from(given.im_pu, "im_pu"), array_from(given.ia_deg, "ia_deg")
        )
    vm_pu, va_deg = array_from(message.vm_pu, "vm_pu"), array_from(message.va_deg, "va_deg")
    return Phasors(np.array(message.bus_ids, np.int64), vm_pu, va_deg, currents)


def event_from(message: event_pb2.Event) -> Event:
    """Apart from the rest, because it may have no frames yet, and a verdict waits for it."""
    channels, before = tuple(message.channels), array_from(message.before, "before")
    if not (message.HasField("time_s") or message.HasField("after")):
        return Event(channels, before, np.empty(0), np.empty((0, len(channels)), np.float32))
    time_s, after = array_from(message.time_s, "time_s"), array_from(message.after, "after")
    return Event(channels, before, time_s, after)


def enum_value(enum: Any, member: str | None) -> Any:
    """The number that a library enum's member has in its protobuf enum; 0 for None."""
    return enum.Value(_enum_prefix(enum.DESCRIPTOR) + member.upper()) if member else 0


def enum_member(message: Message, name: str, kind: Callable[[str], Value]) -> Value | None:
    """The library's member for one enum field of a message; None if it is unspecified."""
    number = getattr(message, name)
    return kind(_incoming(message.DESCRIPTOR.fields_by_name[name], number)) if number else None


def fields_of(message: Message) -> dict[str, Any]:
    """A message's fields as plain values and arrays, less those that are unset."""
    fields = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.has_presence:
            is_set = message.HasField(field.name)
        else:
            is_set = bool(value) or not (field.is_repeated or field.enum_type)
        if is_set:
            fields[field.name] = _each(_incoming, field, value)
    return fields


def _each(convert: Any, field: Any, value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if field.is_repeated and not (field.enum_type or field.message_type):
        return list(value)
    return [convert(field, item) for item in value] if field.is_repeated else convert(field, value)


def _outgoing_fields(descriptor: Any, value: object) -> dict[str, Any]:
    items = ((field, getattr(value, field.name)) for field in descriptor.fields)
    return {field.name: _each(_outgoing, field, item) for field, item in items if item is not None}


def _outgoing(field: FieldDescriptor, value: Any) -> Any:
    if field.enum_type:
        return _enum_prefix(field.enum_type) + value.upper()
    if field.message_type is array_pb2.Array.DESCRIPTOR:
        return to_array_message(np.asarray(value))
    return _outgoing_fields(field.message_type, value) if field.message_type else value


def _incoming(field: Any, value: Any) -> Any:
    if field.enum_type:
        if not value or value not in field.enum_type.values_by_number:
            raise InvalidInputError(f"{field.name} has no value numbered {value}", field.name)
        name = field.enum_type.values_by_number[value].name
        return name.removeprefix(_enum_prefix(field.enum_type)).lower()
    if isinstance(value, array_pb2.Array):
        return array_from(value, field.name)
    return fields_of(value) if field.message_type else value


def _enum_prefix(enum: EnumDescriptor) -> str:
    return str(enum.values[0].name).removesuffix("UNSPECIFIED")


def to_array_message(values: NDArray[Any]) -> array_pb2.Array:
    """Any type that the wire lacks goes as float64."""
    if values.dtype not in _ELEMENT_TYPES:
        values = values.astype("<f8")
    element_type = _ELEMENT_TYPES[values.dtype]
    return array_pb2.Array(element_type=element_type, shape=values.shape, data=values.tobytes())


def array_from(array: array_pb2.Array, name: str) -> NDArray[Any]:
    """The array in a message, after checking that its bytes fit its shape."""
    if array.element_type not in _DTYPES:
        raise InvalidInputError(f"{name} needs an element_type", name)
    dtype, shape, data = _DTYPES[array.element_type], tuple(array.shape), array.data
    fits = len(shape) <= _MAX_AXES and all(0 <= length < 2**31 for length in shape)
    if not fits or math.prod(shape) * dtype.itemsize != len(data):
        raise InvalidInputError(
            f"{name} has {len(data):,} bytes, which is not an array of {dtype.name} "
            f"with the shape {shape[: _MAX_AXES + 1]}",
            name,
        )
    return np.frombuffer(data, dtype).reshape(shape)
