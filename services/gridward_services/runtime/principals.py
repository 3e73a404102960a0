"""The access file: who may call, how each is known, and their roles."""

import functools
import hashlib
import secrets
import tempfile
import tomllib
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Self

import tomli_w
from pydantic import BaseModel, Field, ValidationError, model_validator

from gridward.errors import InvalidInputError, NotFoundError, PermissionDeniedError


class Role(StrEnum):
    """protos/gridward/v1/access.proto describes each."""

    READ = "read"
    RUN = "run"
    PROMOTE = "promote"
    ACKNOWLEDGE = "acknowledge"


class Principal(BaseModel, frozen=True, extra="forbid"):
    """A person or program."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._@-]{0,62}$")
    roles: tuple[Role, ...]
    token_sha256: str | None = Field(default=None, pattern="^[0-9a-fA-F]{64}$")
    certificate: str | None = Field(default=None, min_length=1)
    """One of its alternative names or, if it has none, its common name."""

    @model_validator(mode="after")
    def _is_known_one_way(self) -> Self:
        if (self.token_sha256 is None) == (self.certificate is None):
            raise ValueError("give either token_sha256 or certificate")
        return self

    def require(self, roles: frozenset[Role], action: str) -> None:
        """Refuse an action for which it lacks any role."""
        if missing := roles.difference(self.roles):
            raise PermissionDeniedError(
                f"{action} needs the role {' and '.join(sorted(missing))}, which {self.name} lacks"
            )


class _AccessFile(BaseModel, extra="forbid"):
    principals: tuple[Principal, ...] = ()

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        names = Counter(it.name for it in self.principals)
        known_by = Counter(it.certificate or str(it.token_sha256).lower() for it in self.principals)
        if max([*names.values(), *known_by.values()], default=0) > 1:
            raise ValueError("two principals share a name, token or certificate")
        return self


def new_token() -> str:
    """256 random bits, with a prefix that a scanner for leaked secrets can look for."""
    return f"gridward_{secrets.token_urlsafe(32)}"


def token_hash(token: str) -> str:
    """A token is too random to guess, so its hash needs no salt or stretching."""
    return hashlib.sha256(token.encode()).hexdigest()


def read_principals(path: Path) -> tuple[Principal, ...]:
    """The file as it stands. It is parsed again only if it has changed."""
    try:
        return _parsed(path.read_bytes())
    except OSError as error:
        raise InvalidInputError(f"cannot read the access file {path}: {error.strerror}") from None


def add_principal(path: Path, **fields: object) -> None:
    """Make the file if need be."""
    _write(path, [*(read_principals(path) if path.exists() else ()), fields])


def remove_principal(path: Path, name: str) -> None:
    """Servers that read this file refuse its next call."""
    present = read_principals(path)
    if name not in (it.name for it in present):
        raise NotFoundError(f"{path} has no principal '{name}'")
    _write(path, [it for it in present if it.name != name])


@functools.lru_cache(4)
def _parsed(content: bytes) -> tuple[Principal, ...]:
    try:
        return _checked(tomllib.loads(content.decode("utf-8-sig"))).principals
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInputError(f"the access file is not TOML in UTF-8: {error}") from None


def _checked(fields: object) -> _AccessFile:
    """No value is shown: it could be a token that was pasted in place of its hash."""
    try:
        return _AccessFile.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = [str(it + 1 if isinstance(it, int) else it) for it in first["loc"]]
        cause = first["msg"].removeprefix("Value error, ")
        raise InvalidInputError(f"{', '.join(['the access file', *place])}: {cause}") from None


def _write(path: Path, principals: Sequence[object]) -> None:
    """Whole, because servers read it for each call."""
    fields = _checked({"principals": principals}).model_dump(mode="json", exclude_none=True)
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        partial.write_text(tomli_w.dumps(fields), encoding="utf-8")
        partial.chmod(path.stat().st_mode if path.exists() else 0o644)
        partial.replace(path)
