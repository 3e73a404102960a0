"""Errors as `google.rpc.Status`: a canonical code, a stable reason, and the field at fault."""

from google.rpc import code_pb2, error_details_pb2, status_pb2

from gridward import errors

DOMAIN = "gridward"
_MAX_MESSAGE_CHARS = 1000  # statuses travel in headers, which are small
_CODES = {
    errors.InvalidInputError: code_pb2.INVALID_ARGUMENT,
    errors.TooLargeError: code_pb2.RESOURCE_EXHAUSTED,
    errors.NotFoundError: code_pb2.NOT_FOUND,
    errors.WrongStateError: code_pb2.FAILED_PRECONDITION,
    errors.UnsolvableError: code_pb2.FAILED_PRECONDITION,
    errors.CorruptDataError: code_pb2.DATA_LOSS,
    errors.UnavailableError: code_pb2.UNAVAILABLE,
    errors.BusyError: code_pb2.RESOURCE_EXHAUSTED,
    errors.UnauthenticatedError: code_pb2.UNAUTHENTICATED,
    errors.PermissionDeniedError: code_pb2.PERMISSION_DENIED,
    errors.CancelledError: code_pb2.CANCELLED,
    errors.GridwardError: code_pb2.INTERNAL,
    errors.NumericalError: code_pb2.INTERNAL,
}
_BY_REASON = {kind.reason: kind for kind in _CODES}
# For statuses that gRPC itself makes. The first kind listed with a code stands for it.
_BY_CODE: dict[int, type[errors.GridwardError]] = {
    code: kind for kind, code in reversed(_CODES.items())
}
_BY_CODE[code_pb2.DEADLINE_EXCEEDED] = errors.UnavailableError


def to_status(error: errors.GridwardError) -> status_pb2.Status:
    """The status that a service sends for an error."""
    message = str(error)[:_MAX_MESSAGE_CHARS]
    code = next(_CODES[kind] for kind in type(error).__mro__ if kind in _CODES)
    status = status_pb2.Status(code=code, message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=DOMAIN))
    if error.field:
        violation = error_details_pb2.BadRequest.FieldViolation(
            field=error.field, description=message
        )
        status.details.add().Pack(error_details_pb2.BadRequest(field_violations=[violation]))
    return status


def from_status(status: status_pb2.Status) -> errors.GridwardError:
    """The error that a status stands for."""
    info, request = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
    for detail in status.details:
        detail.Unpack(info)
        detail.Unpack(request)
    kind = _BY_REASON.get(info.reason) or _BY_CODE.get(status.code, errors.GridwardError)
    return kind(status.message, next((item.field for item in request.field_violations), ""))
