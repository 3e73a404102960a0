"""The metadata database: SQLite embedded, Postgres deployed."""

import sqlite3
import threading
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
from gridward_services.runtime.outage import OutageError
from gridward_services.runtime.settings import Settings

_SQLITE_BUSY_TIMEOUT_S = 30
# Without these, a server that vanishes without closing its sockets is waited on for hours.
_POSTGRES_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
# A broken connection, a standby that is read-only, too many connections, and a shutdown.
_POSTGRES_OUTAGE_STATES = ("08", "25006", "53300", "57P")
_WRITES = "gridward_writes"


class Database:
    """Opens the database and brings its schema up to date."""

    def __init__(self, settings: Settings) -> None:
        if settings.database_url:
            self._engine = _postgres_engine(settings.database_url.get_secret_value())
        else:
            self._engine = _sqlite_engine(settings.folder / "gridward.db")
        self._this_thread = threading.local()
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection for queries."""
        with _translated(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, committed unless an exception ends it. One inside another joins it."""
        if outer := getattr(self._this_thread, "writing", None):
            yield outer
            return
        with self.read() as connection, connection.execution_options(**{_WRITES: True}).begin():
            self._this_thread.writing = connection
            try:
                yield connection
            finally:
                self._this_thread.writing = None

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection whose queries all see the moment of its first, as SQLite's always do."""
        with self.read() as connection:
            if connection.dialect.name == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ")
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


def limit_idling(connection: Connection, seconds: float) -> None:
    """Have Postgres end this transaction if we go silent, so that its locks are let go."""
    if connection.dialect.name == "postgresql":
        setting = "idle_in_transaction_session_timeout"
        connection.execute(sql.select(sql.func.set_config(setting, f"{seconds:.3f}s", True)))


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sql.exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        if _is_outage(error):
            raise OutageError(f"the database is unavailable: {cause}") from error
        if getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_IOERR"):
            cause += "; is its disk full?"
        if isinstance(error, sql.exc.OperationalError):
            raise UnavailableError(f"the database refused: {cause}") from error
        if cause.startswith("invalid connection option"):
            raise InvalidInputError(f"GRIDWARD_DATABASE_URL has an {cause}") from None
        if type(error.orig) is sqlite3.DatabaseError:  # its subclasses are mistakes of ours
            raise CorruptDataError(f"the SQLite database is damaged: {cause}") from error
        raise


def _is_outage(error: sql.exc.DBAPIError) -> bool:
    if isinstance(error.orig, sqlite3.Error):
        return getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    if state := getattr(error.orig, "sqlstate", None):
        return error.connection_invalidated or state.startswith(_POSTGRES_OUTAGE_STATES)
    return isinstance(error, sql.exc.OperationalError)  # the server said nothing


def _postgres_engine(url: str) -> sql.Engine:
    if not url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise InvalidInputError("GRIDWARD_DATABASE_URL must start with postgresql://")
    try:
        parsed = sql.make_url(url)
    except (ValueError, sql.exc.ArgumentError):
        raise InvalidInputError("GRIDWARD_DATABASE_URL is not a valid URL") from None
    if "@" in f"{parsed.host}{parsed.database}":  # errors would show the rest of the password
        raise InvalidInputError("GRIDWARD_DATABASE_URL must have %40 for an @ in its password")
    return sql.create_engine(
        parsed.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        connect_args=_POSTGRES_TIMEOUTS,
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
