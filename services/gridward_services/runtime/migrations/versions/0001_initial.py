"""Jobs, grids, datasets, the model registry and alarms."""

from typing import Any

import sqlalchemy as sql
from alembic import op

revision = "0001"
down_revision = None


def _sequence() -> sql.Column[int]:
    return sql.Column("sequence", sql.Integer, primary_key=True, autoincrement=True)


def _required(name: str, kind: Any, *constraints: Any, **options: Any) -> sql.Column[Any]:
    return sql.Column(name, kind, *constraints, nullable=False, **options)


def upgrade() -> None:
    op.create_table(
        "jobs",
        _sequence(),
        _required("name", sql.String, unique=True),
        _required("kind", sql.String),
        sql.Column("request_id", sql.String, unique=True),
        _required("request", sql.LargeBinary),
        _required("input", sql.LargeBinary),
        _required("state", sql.String, index=True),
        _required("attempt", sql.Integer),
        _required("failures", sql.Integer),
        _required("available_at_s", sql.Double),
        _required("worker", sql.String),
        _required("overdue", sql.Boolean),
        _required("finished_shards", sql.Integer),
        _required("total_shards", sql.Integer),
        sql.Column("response", sql.LargeBinary),
        sql.Column("error", sql.LargeBinary),
        _required("created_at_s", sql.Double),
    )
    op.create_table(
        "job_shards",
        _required("job", sql.String, sql.ForeignKey("jobs.name"), primary_key=True),
        _required("number", sql.Integer, primary_key=True),
        _required("artifact_id", sql.String),
    )
    op.create_table(
        "artifacts",
        _required("id", sql.String, primary_key=True),
        _required("stored_at_s", sql.Double),
    )
    for resources in ("grids", "datasets", "fault_datasets", "studies"):
        op.create_table(
            resources,
            _sequence(),
            _required("name", sql.String, unique=True),
            _required("resource", sql.LargeBinary),
        )
    op.create_table(
        "snapshots",
        _sequence(),
        _required("grid", sql.String, index=True),
        sql.Column("request_id", sql.String, unique=True),
        _required("resource", sql.LargeBinary),
    )
    op.create_table(
        "alarms",
        _sequence(),
        _required("name", sql.String, unique=True),
        _required("monitor", sql.String),
        _required("condition", sql.String, index=True),
        _required("onset_time_s", sql.Double),
        sql.Column("clear_time_s", sql.Double, index=True),
        _required("resource", sql.LargeBinary),
    )
    for audit in ("model_audit", "alarm_audit"):
        op.create_table(audit, _sequence(), _required("resource", sql.LargeBinary))
    op.create_table(
        "monitor_reports",
        _required("server", sql.String, primary_key=True),
        _required("reported_at_s", sql.Double),
        _required("resource", sql.LargeBinary),
    )
    op.create_table("alarm_events", _sequence(), _required("resource", sql.LargeBinary))
    op.create_table(
        "model_versions",
        _sequence(),
        _required("model", sql.String),
        _required("version", sql.Integer),
        _required("resource", sql.LargeBinary),
        sql.UniqueConstraint("model", "version"),
    )
    op.create_table(
        "promotions",
        _sequence(),
        _required("model", sql.String, index=True),
        _required("version", sql.Integer),
        _required("rolled_back", sql.Boolean),
        sql.Column("request_id", sql.String),
        sql.Column("rollback_request_id", sql.String),
        _required("created_at_s", sql.Double),
        sql.ForeignKeyConstraint(
            ["model", "version"], ["model_versions.model", "model_versions.version"]
        ),
    )
