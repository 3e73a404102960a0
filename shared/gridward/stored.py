"""The file format of grids, datasets and models: one safetensors file per value.

Numeric arrays are the tensors. The rest of the dataclass is JSON in the header, beside the kind of
value and its format version. Nothing is pickled, and equal values give equal bytes.
"""

import dataclasses
import functools
import json
from typing import Any, ClassVar, Protocol, TypeVar, cast

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from gridward.errors import CorruptDataError, InvalidInputError

_HEADER_KEY = "gridward"
_LENGTH_BYTES = 8


class Storable(Protocol):
    """A dataclass with a name and a version for its stored form."""

    FORMAT: ClassVar[str]
    FORMAT_VERSION: ClassVar[int]


Stored = TypeVar("Stored", bound=Storable)
Built = TypeVar("Built")


def to_bytes(value: Storable) -> bytes:
    """Serialise a value."""
    tensors: dict[str, Any] = {}

    def encode(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            if isinstance(item.dtype, np.dtypes.StringDType):
                return {"$texts": item.tolist()}
            name = str(len(tensors))
            tensors[name] = np.ascontiguousarray(item)
            return {"$tensor": name}
        if isinstance(item, np.generic):
            return item.item()
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}

    content = {"format": value.FORMAT, "version": value.FORMAT_VERSION, "value": value}
    header = json.dumps(content, default=encode)
    return safetensors.numpy.save(tensors, metadata={_HEADER_KEY: header})


def from_bytes(kind: type[Stored], data: bytes) -> Stored:
    """Read back a value of the given kind, checking it as its constructor does."""
    try:
        content = _read_content(data)
        if (content["format"], content["version"]) != (kind.FORMAT, kind.FORMAT_VERSION):
            raise CorruptDataError(
                f"expected a {kind.FORMAT} in format version {kind.FORMAT_VERSION}, "
                f"but found a {content['format']} in version {content['version']}"
            )
        return build(kind, content["value"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise CorruptDataError(f"not a readable {kind.FORMAT}: {error}") from error


def build(kind: type[Built], fields: dict[str, Any]) -> Built:
    """Make a dataclass, and those nested in it, from plain values and arrays."""
    built: Built = _adapter(cast(Any, kind)).validate_python((fields,))[0]
    return built


def checked(kind: type[Built], fields: dict[str, Any]) -> Built:
    """`build` from a user's values, naming the first that is wrong."""
    try:
        return build(kind, fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:]))
        raise InvalidInputError(f"{field}: {first['msg'].lower()}", field) from None


def _read_content(data: bytes) -> Any:
    tensors = safetensors.numpy.load(data)

    def decode(item: dict[str, Any]) -> Any:
        if "$texts" in item:
            return np.array(item["$texts"], dtype=np.dtypes.StringDType())
        return tensors[item["$tensor"]] if "$tensor" in item else item

    # safetensors exposes metadata only for files on disk.
    header_end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
    metadata = json.loads(data[_LENGTH_BYTES:header_end])["__metadata__"]
    return json.loads(metadata[_HEADER_KEY], object_hook=decode)


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    # pydantic takes no config for a bare dataclass, but passes a container's config down.
    config = pydantic.ConfigDict(arbitrary_types_allowed=True)
    return pydantic.TypeAdapter(tuple[kind], config=config)
