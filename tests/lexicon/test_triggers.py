"""Live listening, and the ways to curb false alarms."""

import queue
import sqlite3
import time

import numpy as np
import pytest

from ostend import InputError, NotFoundError, Pcm
from support import FISH_SENTENCE, RATE, in_chunks, ostend, samples_of, stretched


@pytest.fixture
def taught(fresh, sayings):
    fresh.teach((toy, pcm) for toy in ("fish", "flower") for pcm in sayings[toy][:3])
    return fresh


@pytest.fixture
def near_miss(taught, sayings):
    """A saying of "flower" that is spoiled as far as it can be while still being heard."""
    samples = sayings["flower"][4].samples
    cuts = (np.delete(samples, slice(RATE, RATE + n)) for n in range(RATE // 4, 0, -RATE // 100))
    return next(pcm for cut in cuts if taught.listen(pcm := Pcm(cut, RATE)))


def names(heard):
    return [word.word for word in heard]


@pytest.mark.parametrize("size", [161, 1600, 100_000])
def test_a_stream_gives_the_words_of_the_file(taught, size):
    live, whole = (
        list(taught.listen_live(in_chunks(samples_of(FISH_SENTENCE), size))),
        taught.listen(FISH_SENTENCE),
    )
    assert names(live) == names(whole) == ["fish", "flower"]
    for a, b in zip(live, whole, strict=True):
        assert (a.start, a.end, a.score) == pytest.approx((b.start, b.end, b.score), abs=0.021)


def test_an_open_stream_follows_the_lexicon(taught, sayings):
    sent = queue.SimpleQueue()
    heard = taught.listen_live(iter(sent.get, None))
    sent.put(sayings["fish"][4])
    assert next(heard).word == "fish"
    taught.teach(("dog", pcm) for pcm in sayings["dog"][:3])
    taught.forget("fish")
    time.sleep(0.3)
    for item in (sayings["fish"][4], sayings["dog"][4], None):
        sent.put(item)
    assert names(heard) == ["dog"]


def test_only_the_active_words_are_heard(taught):
    chunks = in_chunks(samples_of(FISH_SENTENCE))
    assert names(taught.listen_live(chunks, words=["flower"])) == ["flower"]
    assert names(taught.listen(FISH_SENTENCE, words="fish")) == ["fish"]
    with pytest.raises(NotFoundError, match="no word 'cat'"):
        list(taught.listen_live([], words=["cat"]))


def test_a_counter_example_shuts_out_fast_speech_too(taught, sayings):
    samples = sayings["flower"][4].samples
    cuts = (np.delete(samples, slice(RATE, RATE + n)) for n in range(RATE // 4, 0, -RATE // 100))
    fast = next(pcm for cut in cuts if taught.listen(pcm := Pcm(stretched(cut, 2), RATE)))
    assert taught.calibrate([fast], word="flower").narrowed == ["flower"]
    assert taught.listen(fast) == []


def test_bad_sound_in_a_stream_is_refused_with_its_cause(taught):
    with pytest.raises(InputError, match="NaN"):
        list(taught.listen_live([Pcm(np.full(RATE, np.nan), RATE)]))


def test_a_threshold_is_kept_through_teaching(taught, sayings, address):
    assert ostend("threshold", "fish", "0.99", "-l", taught.name, "--server", address).status == 0
    taught.teach([("fish", sayings["fish"][3])])
    assert {word.word: word.threshold for word in taught.words()} == {"fish": 0.99, "flower": 0.5}
    assert names(taught.listen(FISH_SENTENCE)) == ["flower"]
    with pytest.raises(InputError, match="threshold"):
        taught.set_threshold("fish", 0)


@pytest.mark.parametrize("word", ["flower", ""], ids=["counter-example", "background"])
def test_what_was_not_it_is_not_heard_again(taught, sayings, near_miss, word):
    assert taught.calibrate([near_miss], word=word).narrowed == ["flower"]
    taught.teach([("flower", sayings["flower"][3])])
    assert taught.listen(near_miss) == []
    assert names(taught.listen(sayings["flower"][4])) == ["flower"]
    taught.calibrate([], word=word, clear=True)
    assert names(taught.listen(near_miss, best=True)) == ["flower"]
    assert taught.calibrate([Pcm(np.zeros(RATE), RATE)], word=word).narrowed == []


def test_a_background_that_holds_the_word_does_not_deafen_it(taught, sayings):
    (warning,) = taught.calibrate([sayings["fish"][0]]).warnings
    assert "as like 'fish' as its own examples" in warning
    assert names(taught.listen(FISH_SENTENCE)) == ["fish", "flower"]


def test_a_forgotten_word_takes_its_recordings_with_it(taught, home):
    def recordings():
        with sqlite3.connect(home / "lexicon.sqlite") as db:
            return db.execute("SELECT count(*) FROM recordings").fetchone()[0]

    before = recordings()
    taught.forget("fish")
    assert (names(taught.words()), before - recordings()) == (["flower"], 3)


def test_a_rejected_word_is_not_learned_again(fresh, events):
    first, *rest = names(fresh.learn(events).words)
    fresh.forget(first)
    assert names(fresh.learn().words) == names(fresh.words()) == rest
    with pytest.raises(NotFoundError):
        fresh.forget(first)
