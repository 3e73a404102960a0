"""The metadata database: SQLite embedded, Postgres deployed."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.util import CommandError
from sqlalchemy import Connection

from gridward.errors import CorruptDataError, InvalidInputError, UnavailableError, WrongStateError
from gridward_services.runtime.settings import Settings

_SQLITE_BUSY_TIMEOUT_S = 30
_POSTGRES_CONNECT_TIMEOUT_S = 5
_WRITES = "gridward_writes"


class Database:
    """Opens the database and brings its schema up to date."""

    def __init__(self, settings: Settings) -> None:
        if settings.database_url:
            self._engine = _postgres_engine(settings.database_url.get_secret_value())
        else:
            self._engine = _sqlite_engine(settings.folder / "gridward.db")
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection for queries."""
        with _unavailable_if_down(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, committed unless an exception ends it."""
        with self.read() as connection, connection.execution_options(**{_WRITES: True}).begin():
            yield connection

    def revision(self) -> str:
        """The last migration that was applied."""
        with self.read() as connection:
            return str(MigrationContext.configure(connection).get_current_revision())

    def close(self) -> None:
        """Close the idle connections."""
        self._engine.dispose()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "gridward_services.runtime:migrations")
        with self.write() as connection:
            lock(connection, "migrations")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise WrongStateError(f"the database is from a newer release: {error}") from None


def lock(connection: Connection, key: str) -> None:
    """Wait for other transactions that hold this key. SQLite's writers already take turns."""
    if connection.dialect.name == "postgresql":
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(sql.func.hashtext(key))))


def clock_s(connection: Connection) -> float:
    """The database's time, so that workers' clocks need not agree. SQLite shares this machine's."""
    if connection.dialect.name == "postgresql":
        now = connection.execute(sql.select(sql.func.clock_timestamp())).scalar_one()
        return float(now.timestamp())
    return time.time()


@contextmanager
def _unavailable_if_down() -> Iterator[None]:
    try:
        yield
    except sql.exc.OperationalError as error:
        cause = str(error.orig).partition("\n")[0]
        raise UnavailableError(f"the database is unavailable: {cause}") from error
    except sql.exc.DatabaseError as error:
        if type(error.orig) is sqlite3.DatabaseError:  # its subclasses are mistakes of ours
            raise CorruptDataError(f"the SQLite database is damaged: {error.orig}") from error
        raise


def _postgres_engine(url: str) -> sql.Engine:
    if not url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise InvalidInputError("GRIDWARD_DATABASE_URL must start with postgresql://")
    try:
        parsed = sql.make_url(url)
    except (ValueError, sql.exc.ArgumentError):
        raise InvalidInputError("GRIDWARD_DATABASE_URL is not a valid URL") from None
    return sql.create_engine(
        parsed.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        connect_args={"connect_timeout": _POSTGRES_CONNECT_TIMEOUT_S},
    )


def _sqlite_engine(path: Path) -> sql.Engine:
    engine = sql.create_engine(
        sql.URL.create("sqlite", database=str(path)),
        # The driver's own transaction handling is off: `begin` below replaces it.
        connect_args={"timeout": _SQLITE_BUSY_TIMEOUT_S, "isolation_level": None},
    )

    @sql.event.listens_for(engine, "connect")
    def configure(driver_connection: Any, _: object) -> None:
        driver_connection.execute("PRAGMA journal_mode=WAL")
        driver_connection.execute("PRAGMA foreign_keys=ON")

    @sql.event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads and then writes would fail at once if another wrote in between.
        writes = connection.get_execution_options().get(_WRITES)
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine
