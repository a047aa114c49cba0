"""Recordings that are too long to hold at once."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ostend import Event, InputError, Pcm
from ostend_services.media.tape import Tape
from ostend_services.phoneme.recognizer import Recognizer
from ostend_services.segment import finding
from support import LESSON, RATE, samples_of, sound_file

DOG = LESSON / "new/dog.jpg"


@pytest.fixture(scope="module")
def talk(events):
    return np.concatenate([samples_of(event.audio) for event in events[:40]])


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_search_in_windows_finds_what_one_of_the_whole_does(
    client, toys, sayings, talk, monkeypatch
):
    monkeypatch.setattr(finding, "WINDOW_FRAMES", 100)
    file, whole = sound_file(talk, codec="pcm_f32le"), Pcm(talk, RATE)
    assert toys.listen(file) == toys.listen(whole) != []
    in_windows, in_whole = client.search(sayings["dog"][0], [file, whole], 5)
    assert in_windows == in_whole


def test_memory_does_not_follow_the_length(toys, client, talk, monkeypatch):
    monkeypatch.setattr(finding, "WINDOW_FRAMES", 1000)
    peaks = []
    for seconds in (200, 600):
        file = sound_file(
            np.pad(talk[: 60 * RATE], (RATE * (seconds - 60), 0)), "flac", "flac", 48000
        )
        assert len(file) > 1 << 20
        lexicon, event = client.lexicon(f"{seconds} s"), Event(file, DOG, seconds - 5)
        heard, listening = peak_of(lambda file=file: toys.listen(file))
        peaks.append([listening, peak_of(lambda at=lexicon, e=event: at.observe([e]))[1]])
        assert seconds - 5 < heard[-1].end <= seconds
        lexicon.delete()
    assert (np.diff(peaks, axis=0) < 2e6).all()


def test_a_recording_given_as_the_query_is_refused_unheard(client, monkeypatch):
    monkeypatch.setattr(Recognizer, "push", lambda *_: pytest.fail("it was listened to"))
    long = sound_file(np.zeros(602 * RATE), "flac", "flac")
    for work in (lambda: client.search(long, []), lambda: client.compare([long, long])):
        with pytest.raises(InputError, match="longer than 600 seconds"):
            work()


def test_events_in_any_order_are_cut_exactly(fresh, talk):
    sound, spans = Pcm(talk, RATE), [(50, 53), (1.5, 4), (2, 3), (len(talk) / RATE - 2, None)]
    assert fresh.observe(Event(sound, DOG, *span) for span in spans) == 4
    alone = (talk[round(a * RATE) : b and round(b * RATE)] for a, b in spans)
    assert fresh.observe(Event(Pcm(samples, RATE), DOG) for samples in alone) == 0
    with pytest.raises(InputError, match="over 120 s"):
        fresh.observe([Event(Pcm(np.zeros(121 * RATE), RATE), DOG)])


@given(
    st.lists(st.integers(0, 40), max_size=8),
    st.lists(st.tuples(st.integers(0, 200), st.integers(1, 90)), max_size=5),
)
def test_a_tape_gives_slices(sizes, spans):
    samples = np.arange(sum(sizes), dtype=np.float32)
    tape = Tape(np.split(samples, np.cumsum(sizes, dtype=int)))
    for first, size in sorted(spans):
        cut = tape.cut(first / RATE, (first + size) / RATE)
        assert np.array_equal(cut, samples[first : first + size])
