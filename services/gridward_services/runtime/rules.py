"""What each method asks of its caller, as the options in the protos declare it."""

import functools
import importlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from google.protobuf import descriptor_pool, message_factory

from gridward.errors import PermissionDeniedError
from gridward.v1 import access_pb2 as pb
from gridward_services.runtime.principals import Role


class Rule(NamedTuple):
    """A caller needs every role. With none, it needs no credential either."""

    roles: frozenset[Role]
    traffic: int = pb.TRAFFIC_UNSPECIFIED


_READ, _RUN = frozenset({Role.READ}), frozenset({Role.RUN})
# Methods from others' protos, which cannot carry our options.
_FOREIGN = {
    "/grpc.health.v1.Health/Check": Rule(frozenset()),
    "/grpc.health.v1.Health/Watch": Rule(frozenset(), pb.TRAFFIC_ENDLESS),
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": Rule(
        _READ, pb.TRAFFIC_ENDLESS
    ),
    "/google.longrunning.Operations/GetOperation": Rule(_READ),
    "/google.longrunning.Operations/ListOperations": Rule(_READ),
    "/google.longrunning.Operations/WaitOperation": Rule(_READ),
    "/google.longrunning.Operations/CancelOperation": Rule(_RUN),
    "/google.longrunning.Operations/DeleteOperation": Rule(_RUN),
}
_JOB_PROTOS = ("simulation", "training", "cascade")


@functools.cache
def rule_for(path: str) -> Rule:
    """A method that declares no role is refused to everyone."""
    if path in _FOREIGN:
        return _FOREIGN[path]
    try:
        method = descriptor_pool.Default().FindMethodByName(path[1:].replace("/", "."))
    except KeyError:
        method = None
    options: Any = method and method.GetOptions().Extensions
    if not (options is not None and options[pb.needs]):
        raise PermissionDeniedError(f"{path} declares no role, so nobody may call it")
    return Rule(_roles(options[pb.needs]), options[pb.traffic])


def roles_of_fields(request: Any) -> frozenset[Role]:
    """Those that a request needs beyond its method's, for what it sets."""
    guarded = _guarded_fields(request.DESCRIPTOR)
    return _roles(role for name, role in guarded if getattr(request, name))


def roles_of_job(kind: str, request: bytes) -> frozenset[Role]:
    """Those that it took to start a job. Its kind is the name of its method."""
    files = (importlib.import_module(f"gridward.v1.{it}_pb2").DESCRIPTOR for it in _JOB_PROTOS)
    [method] = (
        service.methods_by_name[kind]
        for file in files
        for service in file.services_by_name.values()
        if kind in service.methods_by_name
    )
    sent = message_factory.GetMessageClass(method.input_type).FromString(request)
    return rule_for(f"/{method.containing_service.full_name}/{kind}").roles | roles_of_fields(sent)


@functools.cache
def _guarded_fields(message: Any) -> list[tuple[str, int]]:
    roles = ((it.name, it.GetOptions().Extensions[pb.needs_if_set]) for it in message.fields)
    return [(name, role) for name, role in roles if role]


def _roles(numbers: Iterable[Any]) -> frozenset[Role]:
    return frozenset(Role[pb.Role.Name(it).removeprefix("ROLE_")] for it in numbers)
