"""A service's database, in SQLite or PostgreSQL: migrated when opened, and safe to share."""

import contextlib
import fcntl
import os
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ostend_services.errors import BadInput, Conflict, Unavailable
from ostend_services.runtime.settings import Settings

_BUSY_SECONDS = 120
_LOCK_FILES = 64


class Database:
    def __init__(self, settings: Settings, service: str, migrations: Path, head: str) -> None:
        """`head` names the newest migration. Alembic, slow to import, runs only if it is new."""
        self._versions = f"{service}_version"
        self._service, self._locks = service, settings.home / "locks"
        if settings.database:
            self._engine = _postgresql(settings.database)
            self._name = self._engine.url.set(query={}).render_as_string(hide_password=True)
            self._to_read = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
            self._to_write = f"SELECT pg_advisory_xact_lock({zlib.crc32(service.encode())})"
        else:
            path = settings.home / f"{service}.sqlite"
            self._name, self._to_read, self._to_write = str(path), "BEGIN", "BEGIN IMMEDIATE"
            with self._explained():
                self._engine = _sqlite(path)
        with self.read() as connection:
            current = self._revision(connection)
        if current != head:
            self._migrate(migrations, current, head)

    def read(self) -> contextlib.AbstractContextManager[sa.Connection]:
        """A consistent view, which neither waits for a writer nor holds one up."""
        return self._transaction(self._to_read)

    def write(self) -> contextlib.AbstractContextManager[sa.Connection]:
        """All or nothing, and on disk once it ends. Writers in any process take turns."""
        return self._transaction(self._to_write)

    @contextlib.contextmanager
    def sole(self, number: int) -> Iterator[bool]:
        """Try for a lock that all replicas share. A process that dies lets go of it at once."""
        with contextlib.ExitStack() as held:
            with self._explained():
                taken = self._try_lock(number, held)
            yield taken

    def _try_lock(self, number: int, held: contextlib.ExitStack) -> bool:
        if self._engine.name != "sqlite":
            connection = held.enter_context(self._engine.connect())
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.detach()  # So it is really closed, and its lock with it.
            lock = sa.func.pg_try_advisory_lock(zlib.crc32(self._service.encode()) >> 1, number)
            return bool(connection.scalar(sa.select(lock)))
        self._locks.mkdir(mode=0o700, exist_ok=True)
        file = os.open(self._locks / f"{self._service}-{number % _LOCK_FILES}", os.O_CREAT, 0o600)
        held.callback(os.close, file)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which still holds copies of deleted rows."""
        if self._engine.name == "sqlite":
            with self._explained(), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        with self._explained(), self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.IntegrityError:
            raise
        except (sa.exc.DatabaseError, sa.exc.TimeoutError, sqlite3.DatabaseError, OSError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable(
                "STORAGE", f"the database {self._name} cannot be used: {cause}"
            ) from error

    def _revision(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(self._versions):
            return None
        return str(
            connection.scalar(
                sa.select(sa.column("version_num")).select_from(sa.table(self._versions))
            )
        )

    def _migrate(self, migrations: Path, current: str | None, head: str) -> None:
        from alembic import command, config, script

        settings = config.Config()
        settings.set_main_option("script_location", str(migrations).replace("%", "%%"))
        known = {s.revision for s in script.ScriptDirectory.from_config(settings).walk_revisions()}
        if current and current not in known:
            message = f"the database {self._name} is from a newer Ostend; upgrade this one"
            raise Conflict("NEWER_DATABASE", message)
        settings.attributes["version_table"] = self._versions
        with self.write() as settings.attributes["connection"]:
            command.upgrade(settings, head)


def _sqlite(path: Path) -> sa.Engine:
    """A new file is private. It arrives ready-made, as a change of journal mode does not queue."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with contextlib.closing(sqlite3.connect(draft)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
            with contextlib.suppress(FileExistsError):
                os.link(draft, path)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )
    sa.event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    for pragma in ("foreign_keys=ON", "synchronous=FULL", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _postgresql(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise BadInput(
            "BAD_DATABASE", "the database must be a URL like postgresql://USER@HOST/NAME"
        )
    try:
        return sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 5},
            pool_pre_ping=True,
            pool_timeout=_BUSY_SECONDS,
            hide_parameters=True,
        )
    except ImportError as error:
        message = "PostgreSQL needs psycopg; in Ostend's folder, run: pip install '.[postgres]'"
        raise Conflict("NOT_INSTALLED", message) from error
