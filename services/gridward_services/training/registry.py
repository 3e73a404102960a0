"""Model versions and their promotions.

A model's promotions are a stack: the newest that has not been rolled back answers for it.
"""

import re
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from gridward.errors import InvalidInputError, NotFoundError, WrongStateError
from gridward.v1 import training_pb2 as pb
from gridward_services.runtime.audit import AuditLog
from gridward_services.runtime.database import clock_s, lock
from gridward_services.runtime.tables import (
    METADATA,
    MessageColumn,
    checked_key,
    page_of,
    sequence_column,
)

VERSIONS = sql.Table(
    "model_versions",
    METADATA,
    sequence_column(),
    sql.Column("model", sql.String, nullable=False),
    sql.Column("version", sql.Integer, nullable=False),
    sql.Column("resource", MessageColumn(pb.ModelVersion), nullable=False),
    sql.UniqueConstraint("model", "version"),
)
PROMOTIONS = sql.Table(
    "promotions",
    METADATA,
    sequence_column(),
    sql.Column("model", sql.String, nullable=False, index=True),
    sql.Column("version", sql.Integer, nullable=False),
    sql.Column("rolled_back", sql.Boolean, nullable=False, default=False),
    sql.Column("request_id", sql.String),
    sql.Column("rollback_request_id", sql.String),
    sql.Column("created_at_s", sql.Double, nullable=False),
    sql.ForeignKeyConstraint(["model", "version"], [VERSIONS.c.model, VERSIONS.c.version]),
)
AUDIT = AuditLog("model_audit")

_STANDING = (
    PROMOTIONS.select().where(~PROMOTIONS.c.rolled_back).order_by(PROMOTIONS.c.sequence.desc())
)
_PROMOTED_VERSION = (
    _STANDING.with_only_columns(PROMOTIONS.c.version)
    .where(PROMOTIONS.c.model == VERSIONS.c.model)
    .limit(1)
    .scalar_subquery()
)
_IS_PROMOTED = VERSIONS.c.version == _PROMOTED_VERSION
_DESCRIBED = sql.select(VERSIONS, _IS_PROMOTED.label("promoted"))


def checked_model_name(model: str) -> str:
    """Refuse a name that would be awkward in a command or a file name."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", model):
        raise InvalidInputError(
            "a model's name is 1 to 63 letters, digits, dots, hyphens and underscores, "
            "starting with a letter or digit",
            "model",
        )
    return model


def lock_model(connection: Connection, model: str) -> None:
    """Keep others from registering or promoting its versions until the transaction ends."""
    lock(connection, f"model {checked_model_name(model)}")


def check_same_study(connection: Connection, draft: pb.ModelVersion) -> None:
    """Refuse a version that could not answer the requests that its model's others do."""
    query = sql.select(VERSIONS.c.resource).where(
        VERSIONS.c.model == checked_model_name(draft.model)
    )
    other = connection.execute(query.limit(1)).scalar()
    if other and other.HasField("recovery") != draft.HasField("recovery"):
        raise InvalidInputError(
            f"'{draft.model}' is a model of the other study; pick another name", "model"
        )


def register(connection: Connection, described: pb.ModelVersion) -> pb.ModelVersion:
    """Record a model's next version. A draft marked `promoted` is promoted too."""
    model = described.model
    lock_model(connection, model)
    check_same_study(connection, described)
    latest = sql.select(sql.func.max(VERSIONS.c.version)).where(VERSIONS.c.model == model)
    described.version = (connection.execute(latest).scalar() or 0) + 1
    described.create_time.GetCurrentTime()
    row = {"model": model, "version": described.version, "resource": described}
    connection.execute(VERSIONS.insert().values(row))
    if not described.promoted:
        return described
    return promote(
        connection, model, described.version, described.requested_by, job=described.operation
    )


def get(connection: Connection, model: str, version: int = 0) -> pb.ModelVersion:
    """One version; by default, the promoted one."""
    of_model = _DESCRIBED.where(VERSIONS.c.model == checked_model_name(model))
    wanted = VERSIONS.c.version == version if version else _IS_PROMOTED
    if row := connection.execute(of_model.where(wanted)).first():
        return _describe(row)
    if not connection.execute(of_model.limit(1)).first():
        raise NotFoundError(f"there is no model '{model}'", "model")
    if version:
        raise NotFoundError(f"model '{model}' has no version {version}", "version")
    raise WrongStateError(
        f"model '{model}' has no promoted version; promote one, or name a version"
    )


def page(connection: Connection, request: Any) -> tuple[list[pb.ModelVersion], str]:
    """One page of versions."""
    query = _DESCRIBED
    if request.model:
        query = query.where(VERSIONS.c.model == checked_model_name(request.model))
    rows, token = page_of(connection, query, request)
    return [_describe(row) for row in rows], token


def all_promoted(connection: Connection) -> list[pb.ModelVersion]:
    """The version that answers for each model."""
    rows = connection.execute(_DESCRIBED.where(_IS_PROMOTED).order_by(VERSIONS.c.model))
    return [_describe(row) for row in rows]


def promote(
    connection: Connection,
    model: str,
    version: int,
    principal: str,
    request_id: str = "",
    job: str = "",
) -> pb.ModelVersion:
    """Make a version answer for its model."""
    if version < 1:
        raise InvalidInputError("name the version to promote, from 1", "version")
    repeated = _lock_and_recall(connection, model, PROMOTIONS.c.request_id, request_id)
    if repeated and repeated.version != version:
        raise InvalidInputError("request_id was used for another request", "request_id")
    if not get(connection, model, version).promoted and not repeated:
        row = {"model": model, "version": version, "request_id": request_id or None}
        connection.execute(PROMOTIONS.insert().values(created_at_s=clock_s(connection), **row))
        detail = f"version {version}" + (f", at the end of {job}" if job else "")
        AUDIT.record(connection, principal, "promote", model, detail)
    return get(connection, model, version)


def roll_back(
    connection: Connection, model: str, principal: str, request_id: str = ""
) -> pb.ModelVersion:
    """Return to the version that was promoted before the present one."""
    if not _lock_and_recall(connection, model, PROMOTIONS.c.rollback_request_id, request_id):
        present = get(connection, model)
        standing = connection.execute(_STANDING.where(PROMOTIONS.c.model == model).limit(2)).all()
        if len(standing) < 2:
            raise WrongStateError(f"no version of '{model}' was promoted before {present.version}")
        update = PROMOTIONS.update().where(PROMOTIONS.c.sequence == standing[0].sequence)
        connection.execute(update.values(rolled_back=True, rollback_request_id=request_id or None))
        detail = f"from version {present.version} to {standing[1].version}"
        AUDIT.record(connection, principal, "roll back", model, detail)
    return get(connection, model)


def _lock_and_recall(
    connection: Connection, model: str, column: sql.ColumnElement[Any], request_id: str
) -> sql.Row[Any] | None:
    """Take the model's lock, and find the promotion that this request has already acted on."""
    lock_model(connection, model)
    same_request = column == checked_key(request_id, "request_id")
    return connection.execute(
        PROMOTIONS.select().where(PROMOTIONS.c.model == model, same_request)
    ).first()


def _describe(row: sql.Row[Any]) -> pb.ModelVersion:
    described: pb.ModelVersion = row.resource
    described.promoted = bool(row.promoted)
    return described
