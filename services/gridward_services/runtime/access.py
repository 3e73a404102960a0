"""Who is calling."""

import hmac
import logging
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from gridward.errors import InvalidInputError, UnauthenticatedError, UnavailableError
from gridward.wire.credentials import is_socket_file
from gridward_services.runtime.principals import Principal, Role, read_principals, token_hash

_log = logging.getLogger(__name__)

ANYONE = Principal.model_construct(name="", roles=tuple(Role))
"""The caller of a server that has no access file, or on a private socket."""
CALLER: ContextVar[Principal] = ContextVar("caller")


def caller() -> Principal:
    """Of the call that is being served."""
    return CALLER.get()


class Authenticator:
    """Knows callers by an access file, which it reads for each call."""

    def __init__(self, access_file: Path | None) -> None:
        self._file, self._complaint = access_file, ""

    def identify(self, context: Any) -> Principal:
        """A token decides, if there is one; otherwise the certificate of mutual TLS does."""
        if not self._file or is_socket_file(context.peer()):
            return ANYONE
        principals = self._principals(self._file)
        if header := dict(context.invocation_metadata() or ()).get("authorization"):
            scheme, _, token = header.partition(" ")
            given = token_hash(token.strip())
            found = [
                it
                for it in principals
                if hmac.compare_digest((it.token_sha256 or "").lower(), given)
                and scheme.lower() == "bearer"
            ]
            refusal = "the server does not know this token"
        elif names := context.peer_identities():
            found = [it for it in principals if it.certificate and it.certificate.encode() in names]
            refusal = "this certificate does not name exactly one of the server's principals"
        else:
            found, refusal = [], "this server needs a token, as in GRIDWARD_TOKEN_FILE"
        if len(found) != 1:
            raise UnauthenticatedError(refusal)
        return found[0]

    def _principals(self, path: Path) -> tuple[Principal, ...]:
        """A damaged file admits nobody: the edit that broke it may have been a revocation."""
        try:
            principals, self._complaint = read_principals(path), ""
        except InvalidInputError as error:
            if str(error) != self._complaint:
                _log.error("every call is refused: %s", error)
            self._complaint = str(error)
            raise UnavailableError("the server cannot read its access file; see its log") from None
        return principals
