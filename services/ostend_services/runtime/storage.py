"""A service's SQLite database: private to its owner, migrated when opened, safe to share."""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ostend_services.errors import Conflict, Unavailable

_BUSY_SECONDS = 120


class Database:
    def __init__(self, path: Path, migrations: Path, head: str) -> None:
        """`head` names the newest migration. Alembic, slow to import, runs only if it is new."""
        self._path = path
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )
        sa.event.listen(self._engine, "connect", _configure)
        with self._explained():
            self._create()
        with self.read() as connection:
            current = _revision(connection)
        if current != head:
            self._migrate(migrations, current)

    def read(self) -> contextlib.AbstractContextManager[sa.Connection]:
        """A consistent view, which neither waits for a writer nor holds one up."""
        return self._transaction("BEGIN")

    def write(self) -> contextlib.AbstractContextManager[sa.Connection]:
        """All or nothing, and on disk once it ends. Writers in any process take turns."""
        return self._transaction("BEGIN IMMEDIATE")

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds copies of rows that have been deleted."""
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
        except (sa.exc.DatabaseError, sqlite3.DatabaseError, OSError) as error:
            cause = getattr(error, "orig", error)
            message = f"the database {self._path} cannot be used: {cause}"
            raise Unavailable("STORAGE", message) from error

    def _create(self) -> None:
        """SQLite does not wait its turn to change journal mode, so the file arrives ready-made."""
        if self._path.exists():
            return
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with contextlib.closing(sqlite3.connect(draft)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
            with contextlib.suppress(FileExistsError):
                os.link(draft, self._path)

    def _migrate(self, migrations: Path, current: str | None) -> None:
        from alembic import command, config, script

        settings = config.Config()
        settings.set_main_option("script_location", str(migrations).replace("%", "%%"))
        known = {s.revision for s in script.ScriptDirectory.from_config(settings).walk_revisions()}
        if current and current not in known:
            message = f"the database {self._path} is from a newer Ostend; upgrade this one"
            raise Conflict("NEWER_DATABASE", message)
        with self.write() as settings.attributes["connection"]:
            command.upgrade(settings, "head")


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    for pragma in ("foreign_keys=ON", "synchronous=FULL", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return str(connection.scalar(sa.text("SELECT version_num FROM alembic_version")))
