"""Replicas are replaced one by one, under load, and nobody notices."""

import dataclasses
import itertools
import queue
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from ostend import Client, Pcm, ServerError, resuming, wire
from ostend.v1 import lexicon_pb2, lexicon_pb2_grpc
from ostend_services.lexicon import library
from ostend_services.media.audio import to_int16
from ostend_services.phoneme.model import BUNDLED
from ostend_services.runtime import handlers, server
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings
from support import DOG_SENTENCE, RATE, eventually, in_chunks


@pytest.fixture
def fleet(home, toys, free_address, monkeypatch):
    """Starts two replicas of some services on the test's database, behind one address."""
    monkeypatch.setattr(server, "_LIVE_GRACE_SECONDS", 0.05)
    running = {}

    class Fleet:
        def __init__(self, *services, **settings):
            self.settings = [Settings(home, services, free_address(), **settings) for _ in range(2)]
            self.address = "ipv4:" + ",".join(one.listen for one in self.settings)
            for one in self.settings:
                running[one.listen] = Server(one)

        def roll(self, served, grace=10, **changes):
            """`served` counts calls by the server that took them."""
            for one in self.settings:
                running[one.listen].drain(grace)
                new = running[one.listen] = Server(dataclasses.replace(one, **changes))
                eventually(lambda: served is None or any(map(served.get, new._services.values())))  # noqa: B023

    yield Fleet
    for one in running.values():
        one.drain(0)


@pytest.fixture
def served(monkeypatch):
    counts, admitted = Counter(), handlers.Service.admitted

    def counted(self, call, stream):
        counts[self] += 1
        return admitted(self, call, stream)

    monkeypatch.setattr(handlers.Service, "admitted", counted)
    return counts


def while_listening(lexicon, speech, work):
    """One sentence over and over, as calls and as a stream. Gives the rounds and the words."""
    done, rounds, sentence = threading.Event(), [0], np.pad(speech, (0, 4 * RATE - len(speech)))

    def chunks():
        while not done.is_set():
            rounds[0] += 1
            for chunk in in_chunks(sentence, RATE // 4):
                yield chunk
                time.sleep(0.01)

    def calls():
        while not done.is_set():
            assert len(lexicon.listen(DOG_SENTENCE)) == 1

    with ThreadPoolExecutor(2) as pool:
        live, load = pool.submit(list, lexicon.listen_live(chunks())), pool.submit(calls)
        try:
            eventually(lambda: rounds[0] > 2)
            work()
            after = rounds[0]
            eventually(lambda: rounds[0] > after + 1 or live.done())
        finally:
            done.set()
        load.result()
        return rounds[0], live.result()


def test_a_rolling_restart_fails_no_call_and_drops_no_word(fleet, served, speech):
    replicas = fleet("phoneme", "segment", "shape", "lexicon")
    with Client(replicas.address) as client:
        rounds, heard = while_listening(
            client.lexicon("toys"), speech, lambda: replicas.roll(served)
        )
    assert [int(word.start // 4) for word in heard] == list(range(rounds))


def test_so_does_a_rolling_change_of_model(fleet, served, speech, peers, sayings, monkeypatch):
    monkeypatch.setattr(library, "_RECHECK_SECONDS", 0)
    phoneme = fleet("phoneme")
    rest = fleet("segment", "lexicon", peers={"phoneme": phoneme.address, "shape": peers["shape"]})
    with Client(rest.address) as client:
        lexicon = client.lexicon("changing")
        lexicon.teach(("dog", saying) for saying in sayings["dog"])
        lexicon.set_threshold("dog", 0.45)
        (before,) = lexicon.listen(DOG_SENTENCE)

        def change():
            phoneme.roll(served, phoneme_model=BUNDLED / "small")
            eventually(lambda: lexicon.listen(DOG_SENTENCE)[0].score != before.score)

        rounds, heard = while_listening(lexicon, speech, change)
    assert [int(word.start // 4) for word in heard] == list(range(rounds))


def test_phones_follow_on_after_a_server_dies(fleet, speech, client):
    replicas, sound = fleet("phoneme"), np.tile(np.pad(speech, (0, RATE)), 8)
    pieces = list(in_chunks(sound, RATE // 2))
    arrived = queue.SimpleQueue()
    with Client(replicas.address) as own:
        for piece in pieces[:37]:
            arrived.put(piece)
        stream = own.stream_phones(iter(arrived.get, None), interim=True)
        updates = [next(stream)]
        while updates[-1].received < 18:
            updates.append(next(stream))
        replicas.roll(None, grace=0)
        for piece in [*pieces[37:], None]:
            arrived.put(piece)
        updates += stream
    whole = client.phones(Pcm(sound, RATE))
    phones = [phone for update in updates for phone in update.phones]
    assert all(a.end == b.start for a, b in itertools.pairwise(phones))
    assert phones[-1].end == whole.phones[-1].end
    assert len(phones) == pytest.approx(len(whole.phones), abs=3)
    ended = [u.start for update in updates for u in update.utterances if u.end]
    assert ended == pytest.approx([u.start for u in whole.utterances], abs=0.1)


def test_a_draining_server_gives_the_offset_reached(home, toys, speech):
    stopping, requests = Server(Settings(home, listen="127.0.0.1:0")), queue.SimpleQueue()
    requests.put(lexicon_pb2.StreamingListenRequest(config={"lexicon": "toys", "progress": True}))
    sound = to_int16(np.pad(speech, (0, 5 * RATE - len(speech))))
    requests.put(lexicon_pb2.StreamingListenRequest(audio=sound.tobytes()))
    with wire.connect(stopping.address) as channel:
        call = lexicon_pb2_grpc.LexiconServiceStub(channel).StreamingListen(
            iter(requests.get, None)
        )
        settled = next(wire.seconds(r.settled) for r in call if r.HasField("settled"))
        stopping.drain(1)
        with pytest.raises(grpc.RpcError):
            list(call)
        requests.put(None)
    rpc_status.from_call(call).details[0].Unpack(info := error_details_pb2.ErrorInfo())
    assert (call.code().name, info.reason) == ("UNAVAILABLE", "DRAINING")
    assert settled <= float(info.metadata["offset_seconds"]) <= 5


def test_a_stream_gives_up_on_a_server_that_stays_away(home, toys, speech, monkeypatch):
    monkeypatch.setattr(resuming, "PATIENCE_SECONDS", 0.5)
    leaving = Server(Settings(home, listen="127.0.0.1:0"))
    with Client(leaving.address) as client, pytest.raises(ServerError, match="cannot be reached"):
        for _ in client.lexicon("toys").listen_live(itertools.repeat(Pcm(speech, RATE))):
            leaving.drain(0)
