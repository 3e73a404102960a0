"""A DYR file's bytes, and what to do about the models in it that cannot be run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Self

from gridward.errors import NotFoundError, TooLargeError, require_between

MAX_DYR_BYTES = 32 * 2**20


class UnknownModels(StrEnum):
    """It also covers generators that have no record."""

    REFUSE = "refuse"
    LEAVE_OUT = "leave_out"
    TYPICAL = "typical"
    """A typical machine, exciter, governor or motor stands in. Any other kind is left out."""


@dataclass(frozen=True)
class DyrFile:
    """`read_dyr` fits it to a grid."""

    data: bytes
    filename: str = ""
    """Only for messages."""
    unknown_models: UnknownModels = UnknownModels.REFUSE
    replacements: dict[str, str] = field(default_factory=dict)
    """From a model's name in the file, to the model that takes over its parameters."""

    def __post_init__(self) -> None:
        if len(self.data) > MAX_DYR_BYTES:
            raise TooLargeError(f"a DYR file may be at most {MAX_DYR_BYTES // 2**20} MiB", "data")
        require_between("the length of filename", len(self.filename), 0, 255)

    @classmethod
    def load(
        cls,
        path: str | Path,
        unknown_models: UnknownModels = UnknownModels.REFUSE,
        replacements: Mapping[str, str] | None = None,
    ) -> Self:
        """Read no more of a file than it takes to see that it is too large."""
        try:
            with Path(path).open("rb") as file:
                data = file.read(MAX_DYR_BYTES + 1)
        except OSError as error:
            raise NotFoundError(f"cannot read '{path}': {error.strerror}", "dynamics") from None
        return cls(data, Path(path).name, unknown_models, dict(replacements or {}))
