"""The failure that is no job's fault."""

from gridward.errors import UnavailableError


class OutageError(UnavailableError):
    """A store does not answer. One that answers with a refusal, such as a full one, is not out."""
