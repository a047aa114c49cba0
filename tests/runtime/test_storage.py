import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from ostend_services.errors import Conflict, Unavailable
from ostend_services.lexicon import schema, store
from ostend_services.runtime.storage import Database


def opened(path):
    return Database(path, schema.MIGRATIONS, schema.HEAD)


def test_the_migrations_give_the_schema(tmp_path):
    assert ScriptDirectory(str(schema.MIGRATIONS)).get_current_head() == schema.HEAD
    with opened(tmp_path / "100% db").read() as db:
        assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []


def test_only_the_owner_can_read_the_data(tmp_path):
    database = opened(tmp_path / "home/db")
    with database.write() as db:
        store.find_or_create(db, "a")
    paths = [tmp_path / "home", *(tmp_path / "home").iterdir()]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_a_failed_write_leaves_nothing(tmp_path):
    database = opened(tmp_path / "db")
    with pytest.raises(KeyError), database.write() as db:
        store.find_or_create(db, "a")
        raise KeyError
    with database.read() as db:
        assert store.summaries(db) == []


def test_many_may_open_a_new_database_at_once(tmp_path):
    def use(name):
        with opened(tmp_path / "db").write() as db:
            store.find_or_create(db, name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use, "abcd"))
    with opened(tmp_path / "db").read() as db:
        assert [row[0] for row in store.summaries(db)] == list("abcd")


def test_a_newer_database_is_refused(tmp_path):
    opened(tmp_path / "db")
    with sqlite3.connect(tmp_path / "db") as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer Ostend"):
        opened(tmp_path / "db")


def test_a_damaged_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "db").write_bytes(b"not a database" * 100)
    with pytest.raises(Unavailable, match="cannot be used"):
        opened(tmp_path / "db")
    assert (tmp_path / "db").read_bytes() == b"not a database" * 100
