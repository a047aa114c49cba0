import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import ostend
from ostend import Pcm
from ostend_services.errors import BadInput, Conflict, Unavailable
from ostend_services.fusion import store as fusion_store
from ostend_services.lexicon import schema, store
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings
from ostend_services.runtime.storage import Database
from support import DOG_SENTENCE, LESSON, RATE, eventually, served, stretched


def opened(settings):
    return Database(settings, "lexicon", schema.MIGRATIONS, schema.HEAD)


@pytest.mark.parametrize("service, module", [("lexicon", schema), ("fusion", fusion_store)])
def test_the_migrations_give_the_schema(settings, service, module):
    assert ScriptDirectory(str(module.MIGRATIONS)).get_current_head() == module.HEAD
    with Database(settings, service, module.MIGRATIONS, module.HEAD).read() as db:
        context = MigrationContext.configure(db, opts={"version_table": f"{service}_version"})
        assert compare_metadata(context, module.metadata) == []


def test_only_the_owner_can_read_the_data(tmp_path):
    database = opened(Settings(tmp_path / "home"))
    with database.write() as db:
        store.find_or_create(db, "a")
    paths = [tmp_path / "home", *(tmp_path / "home").iterdir()]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_a_failed_write_leaves_nothing(settings):
    database = opened(settings)
    with pytest.raises(KeyError), database.write() as db:
        store.find_or_create(db, "a")
        raise KeyError
    with database.read() as db:
        assert store.summaries(db) == []


def test_many_may_open_a_new_database_at_once(settings):
    def use(name):
        with opened(settings).write() as db:
            store.find_or_create(db, name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use, "abcd"))
    with opened(settings).read() as db:
        assert [row[0] for row in store.summaries(db)] == list("abcd")


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_an_older_database_opens_whole(settings, toys, sayings, tmp_path, revision):
    """Its rows are today's, less the columns that came later."""
    toys.save(tmp_path / "toys")
    fast = Pcm(stretched(sayings["dog"][4].samples, 2), RATE)
    with served(tmp_path / "new") as client:
        client.lexicon().load(tmp_path / "toys")
        client.lexicon("taught").teach(("dog", pcm) for pcm in sayings["dog"][:3])
        (heard,) = client.lexicon("taught").listen(fast)
    first = Database(settings, "lexicon", schema.MIGRATIONS, revision)
    with opened(Settings(tmp_path / "new")).read() as new, first.write() as old:
        (tables := sa.MetaData()).reflect(old)
        assert "brisk" not in tables.tables["words"].c
        for table in tables.sorted_tables:
            if table.name in schema.metadata.tables:
                rows = new.execute(sa.select(schema.metadata.tables[table.name])).mappings()
                if rows := [{c.name: row.get(c.name, 72) for c in table.c} for row in rows]:
                    old.execute(table.insert(), rows)
    with served(settings.home, database=settings.database) as client:
        lexicon = client.lexicon()
        assert lexicon.words() == toys.words()
        assert len({word.id for word in lexicon.words()}) == 6
        assert lexicon.listen(DOG_SENTENCE) == toys.listen(DOG_SENTENCE)
        assert lexicon.learning().events == 72
        assert (lexicon.word(toys.words()[0].word).surface is None) == (revision == "0001")
        assert client.lexicon("taught").listen(fast) == [heard]


def test_one_replica_at_a_time_has_a_lock(settings):
    a, b = opened(settings), opened(settings)
    with a.sole(1) as first, b.sole(1) as second, b.sole(2) as other:
        assert (first, second, other) == (True, False, True)

    def free():
        with b.sole(1) as taken:
            return taken

    eventually(free)


def test_a_newer_database_is_refused(settings):
    with opened(settings).write() as db:
        db.exec_driver_sql("UPDATE lexicon_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer Ostend"):
        opened(settings)


def test_a_damaged_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "lexicon.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(Unavailable, match="cannot be used"):
        opened(Settings(tmp_path))
    assert (tmp_path / "lexicon.sqlite").read_bytes() == b"not a database" * 100


def test_replicas_share_their_work(settings, events, sayings):
    servers = [Server(settings) for _ in range(2)]
    try:
        with ostend.Client(servers[0].address) as a, ostend.Client(servers[1].address) as b:
            with ThreadPoolExecutor(2) as pool:
                added = pool.map(lambda c: c.lexicon().observe(events[:36]), (a, b))
                assert sum(added) == 36
            words = b.lexicon().learn().words
            a.lexicon().teach(("mine", pcm) for pcm in sayings["dog"][:2])
            a.lexicon().calibrate([sayings["fish"][0]])
            b.lexicon().forget(words[0].word)
            assert [w.word for w in a.lexicon().words()] == [*(w.word for w in words[1:]), "mine"]
            assert a.lexicon().listen(DOG_SENTENCE) == b.lexicon().listen(DOG_SENTENCE) != []
            assert a.lexicon().look(LESSON / "new/dog.jpg") == b.lexicon().look(
                LESSON / "new/dog.jpg"
            )
            tokens = [
                ostend.Token(label="ab"[n % 2], audio_features=[n % 2], video_features=[n])
                for n in range(8)
            ]
            assert [a.fusion.train(tokens, "m", system="late")] == b.fusion.models()
            assert a.fusion.export("m") == b.fusion.export("m")
            a.lexicon().delete()
            assert b.lexicons() == []
    finally:
        for server in servers:
            server.drain(0)


def test_a_database_restart_is_named_and_outlived(postgresql, tmp_path):
    database = opened(Settings(tmp_path, database=postgresql.new_database().replace("@", ":hush@")))
    with database.write() as db:
        store.find_or_create(db, "a")
    with (
        postgresql.stopped(),
        pytest.raises(Unavailable, match="cannot be used") as caught,
        database.read(),
    ):
        pass
    assert "hush" not in caught.value.message
    with database.read() as db:
        assert store.find(db, "a").name == "a"


def test_another_kind_of_database_is_refused(tmp_path):
    with pytest.raises(BadInput, match="postgresql://"):
        opened(Settings(tmp_path, database="mysql://localhost/ostend"))
