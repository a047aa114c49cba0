"""A long list, shared among private servers."""

import time
from pathlib import Path

import pytest

from ostend import Client, InputError, spreading
from ostend.lexicon import Lexicon
from ostend_services.runtime.cpu import cores
from support import DOG_SENTENCE, FISH_SENTENCE

pytestmark = pytest.mark.skipif(cores() < 2, reason="one core gets one server")


@pytest.fixture
def own(tmp_path):
    with Client(home=tmp_path) as client:
        client.lexicon().teach([("dog", DOG_SENTENCE), ("fish", FISH_SENTENCE)])
        yield client


def heard_by_two(client):
    """A long run, and its results up to the first from a second server."""

    def work(via, audio):
        words = Lexicon(via, "default").listen(audio)
        time.sleep(0.05)
        return Path(via.local.address.removeprefix("unix:")), words

    clips = [DOG_SENTENCE, b"not sound", FISH_SENTENCE] * 2000
    run, results = spreading.each(client._connection, ["lexicon"], work, clips), []
    for result in run:
        results.append(result)
        if len({r[0] for r in results if not isinstance(r, InputError)}) == 2:
            return run, results
    pytest.fail("one server did it all")


def test_a_second_server_gives_the_same_results_in_order_and_ends_with_the_run(own):
    run, results = heard_by_two(own)
    for place, clip in [(0, DOG_SENTENCE), (2, FISH_SENTENCE)]:
        (word,) = own.lexicon().listen(clip)
        assert all(words == [word] for _, words in results[place::3])
    assert {error.reason for error in results[1::3]} == {"NOT_AUDIO"}
    run.close()
    assert not results[-1][0].exists()
    assert len(own.lexicon().words()) == 2


def test_a_second_server_ends_with_the_client(own):
    _run, results = heard_by_two(own)
    assert results[-1][0].exists()
    own.close()
    assert not results[-1][0].exists()


def test_the_first_does_it_all_if_no_other_can_start(own, monkeypatch):
    monkeypatch.setattr(spreading, "ITEMS_A_SERVER", 1)
    monkeypatch.setattr("sys.executable", "false")
    assert list(own.phones_each([DOG_SENTENCE] * 20)) == [own.phones(DOG_SENTENCE)] * 20
