"""kill -9, a full disk, lost services and backups. OSTEND_KILLS sets how many kills."""

import contextlib
import dataclasses
import itertools
import json
import os
import random
import resource
import sqlite3
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ostend import Client, NotFoundError, Pcm, ServerError
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings
from support import DOG_SENTENCE, LESSON, RATE, eventually, served

KILLS = int(os.environ.get("OSTEND_KILLS", 4))


def noise(n):
    """An event of its own for each number."""
    rng = np.random.default_rng(n)
    return Pcm(rng.normal(0, 0.1, RATE // 5), RATE), rng.normal(size=8)


def replica(settings, peers, address):
    return dataclasses.replace(
        settings, services=("lexicon",), peers=peers, listen=address, metrics="off"
    )


def answers(client):
    with contextlib.suppress(ServerError):
        return client.lexicons() is not None


def test_no_event_is_lost_or_doubled_by_kills(settings, peers, spawn, free_address, tmp_path):
    each = [replica(settings, peers, free_address()) for _ in range(2)]
    processes, rng = list(map(spawn, each)), random.Random(0)
    numbers, acknowledged, done = itertools.count(), [], threading.Event()

    def write(client):
        """An event that was not acknowledged is sent again, and one that was never is."""
        while not done.is_set():
            n = next(numbers)
            lexicon = client.lexicon(f"l{n // 11}")  # With so few, none has anything to learn.
            while True:
                try:
                    lexicon.observe_event(*noise(n), source=str(n), encoder="given")
                    break
                except ServerError:
                    time.sleep(0.02)
            acknowledged.append(n)

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        clients = [stack.enter_context(Client(one.listen)) for one in each]
        writers = [pool.submit(write, client) for client in clients]
        try:
            for kill in range(KILLS):
                eventually(lambda: answers(clients[kill % 2]))  # noqa: B023
                time.sleep(rng.uniform(0.15, 0.3))
                processes[kill % 2].kill()
                processes[kill % 2].join()
                processes[kill % 2] = spawn(each[kill % 2])
        finally:
            done.set()
        [writer.result() for writer in writers]
        stored = []
        eventually(lambda: answers(clients[0]))
        for summary in clients[0].lexicons():
            clients[0].lexicon(summary.name).save(tmp_path / "saved")
            with zipfile.ZipFile(tmp_path / "saved") as file:
                stored += [
                    int(e["source"]) for e in json.loads(file.read("lexicon.json"))["events"]
                ]
    print(f"{KILLS} kills; {len(acknowledged)} events acknowledged; {len(stored)} stored")
    assert sorted(stored) == sorted(acknowledged) and len(stored) > KILLS


def test_learning_that_is_killed_leaves_the_words_and_is_taken_up(
    settings, peers, spawn, free_address, events
):
    doomed = replica(settings, peers, free_address())
    process = spawn(doomed)
    with served(settings.home, database=settings.database, private=True) as other:
        before = other.lexicon().learn(events[:36]).words
        other.lexicon().observe(events[36:48])

        def kill(stage, fraction):
            if stage.startswith("searching"):
                process.kill()
                process.join()
                assert other.lexicon().words() == before

        with Client(doomed.listen) as client, pytest.raises(ServerError):
            eventually(lambda: answers(client))
            client.lexicon().learn(progress=kill)
        assert other.lexicon().wait().state == "done"
        assert len(other.lexicon().words()) == len(before) + 1


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process")
def test_a_full_disk_is_named_and_outlived(tmp_path, peers, spawn, free_address, events):
    settings = replica(Settings(tmp_path), peers, free_address())
    process = spawn(settings)
    with Client(settings.listen) as client:
        eventually(lambda: answers(client))
        client.lexicon().observe(events[:2])
        for room in (1000, 150_000):  # Too little for the spool, and then for the database.
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            with pytest.raises(ServerError) as caught:
                client.lexicon().observe(events[2:3])
            assert caught.value.reason == "STORAGE"
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert client.lexicon().observe(events[:3]) == 1


def test_learning_waits_for_a_dead_service_to_return(settings, peers, free_address, events):
    segment = dataclasses.replace(settings, services=("segment",), listen=free_address())
    away = peers | {"segment": segment.listen}
    with served(settings.home, database=settings.database, peers=away) as client:
        lexicon = client.lexicon()
        lexicon.observe(events[:35])
        lexicon.observe_event(events[35].audio, events[35].images)
        eventually(lambda: "segment service" in lexicon.learning().message)
        back = Server(segment)
        try:
            assert lexicon.wait().state == "done" and len(lexicon.words()) == 3
        finally:
            back.drain(0)


def test_a_backup_taken_during_writes_gives_the_same_answers(settings, toys, tmp_path, request):
    toys.save(tmp_path / "toys")
    acknowledged, done = [], threading.Event()
    with served(settings.home, database=settings.database) as client, ThreadPoolExecutor(1) as pool:
        client.lexicon().load(tmp_path / "toys")

        def write():
            while not done.is_set():
                n = len(acknowledged)
                client.lexicon(f"l{n // 11}").observe_event(*noise(n), encoder="given")
                acknowledged.append(n)

        writer, database = pool.submit(write), None
        try:
            eventually(lambda: len(acknowledged) > 3)
            if settings.database:
                database = request.getfixturevalue("postgresql").copy(settings.database)
            else:
                with contextlib.closing(sqlite3.connect(settings.home / "lexicon.sqlite")) as db:
                    db.execute("VACUUM INTO ?", [str(tmp_path / "lexicon.sqlite")])
        finally:
            done.set()
        writer.result()
    with served(tmp_path, database=database) as restored:
        assert restored.lexicon().words() == toys.words()
        assert restored.lexicon().listen(DOG_SENTENCE) == toys.listen(DOG_SENTENCE)
        assert restored.lexicon().look(LESSON / "new/dog.jpg") == toys.look(LESSON / "new/dog.jpg")
        assert not restored.lexicon("l0").observe_event(*noise(3))
        assert restored.lexicon("new").observe_event(*noise(0), encoder="given")
        with pytest.raises(NotFoundError):
            restored.lexicon("never").words()
