"""Events one at a time: learned in the background, bounded, and deleted by source or time."""

import contextlib
import datetime
import sqlite3

import numpy as np
import pytest

from ostend import Event, InputError, Pcm
from ostend_services.lexicon import events as stored
from ostend_services.lexicon import hearing
from ostend_services.lexicon.learning import chance
from support import DOG_SENTENCE, LESSON, RATE, served

DAY = datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC)
HOUR = datetime.timedelta(hours=1)


def but_names(words):
    """A word is spelled by its first examples, and keeps that name."""
    return sorted((w.score, w.audio, w.start, w.end, w.images) for w in words)


def test_words_come_as_events_do_and_are_those_of_one_lesson(fresh, toys, events, monkeypatch):
    for event in events[:48]:
        assert fresh.observe_event(event.audio, event.images)
    assert fresh.wait().state == "done"
    early = {word.id: word.word for word in fresh.words()}
    assert len(early) == 4
    for event in events[48:-1]:
        fresh.observe_event(event.audio, event.images)
    fresh.wait()

    searched, nearest = [], hearing.Hearing.nearest

    def counted(self, queries, recordings):
        searched.append(len(queries) * len(recordings))
        return nearest(self, queries, recordings)

    monkeypatch.setattr(hearing.Hearing, "nearest", counted)
    fresh.observe_event(events[-1].audio, events[-1].images)
    assert not fresh.observe_event(events[-1].audio, events[-1].images)
    assert fresh.wait().events == len(events)
    assert but_names(fresh.words()) == but_names(toys.words())
    assert early.items() <= {word.id: word.word for word in fresh.words()}.items()
    step = sum(searched)
    fresh.delete()
    fresh.learn(events)
    assert step < (sum(searched) - step) / 2


def test_a_young_lexicon_says_what_it_needs(fresh, events):
    fresh.observe_event(events[0].audio, events[0].images[0])
    assert "three or more things" in fresh.wait().message


def test_old_events_give_way_but_not_those_that_words_rest_on(fresh, events, monkeypatch):
    fresh.observe(events[:2])
    for event in events[2:48]:
        fresh.observe_event(event.audio, event.images)
    fresh.wait()
    words = fresh.words()
    monkeypatch.setattr(stored, "KEPT_EVENTS", 1)
    fresh.observe_event(DOG_SENTENCE, LESSON / "new/dog.jpg")
    examples = sum(word.examples for word in words)
    assert examples <= fresh.wait().events <= examples + 3 < 48
    assert {word.id for word in fresh.words()} == {word.id for word in words}
    assert fresh.observe(events[:2]) == 0


def test_erased_events_leave_the_disk_and_their_words(tmp_path, events):
    with served(tmp_path) as client:
        lexicon = client.lexicon()
        lexicon.learn(
            Event(e.audio, e.images, source=e.images[0].parts[-3], time=DAY + n * HOUR)
            for n, e in enumerate(events[:48])
        )
        (dog,), (fish,) = (lexicon.look(LESSON / f"new/{toy}.jpg") for toy in ("dog", "fish"))
        with contextlib.closing(sqlite3.connect(tmp_path / "lexicon.sqlite")) as db:
            sounds = dict(db.execute("SELECT source, substr(data, 20001, 100) FROM recordings"))
        erased = lexicon.erase(source="fish")
        assert (erased.events, erased.words) == (12, [fish.word])
        assert lexicon.erase(since=DAY + HOUR, until=DAY + 3 * HOUR).events == 2
        assert lexicon.erase(source=str(events[0].audio)).events == 1
        assert lexicon.erase(source="nobody").events == 0
        disk = b"".join(path.read_bytes() for path in tmp_path.glob("*.*"))
        for n, event in enumerate(events[:48]):
            gone = n < 3 or event.images[0].parts[-3] == "fish"
            assert (sounds[str(event.audio)] in disk) != gone
        assert [word.word for word in lexicon.listen(DOG_SENTENCE)] == [dog.word]
        with pytest.raises(InputError, match="say which events"):
            lexicon.erase()


def test_rejecting_raises_the_bar_and_confirming_lowers_it(fresh, events, monkeypatch):
    first, second, *_ = fresh.learn(events[:48]).words
    bars, measure = [], chance.measure

    def noted(*given):
        bars.append(measure(*given).bar(0.01))
        return measure(*given)

    monkeypatch.setattr(chance, "measure", noted)
    found = []
    for change in (
        lambda: None,
        lambda: fresh.forget(first.word),
        lambda: fresh.confirm(second.word),
    ):
        change()
        words = fresh.learn().words
        found.append(bars[-1])
    assert found[0] < found[2] < found[1]
    assert first.id not in [word.id for word in words]
    assert [word.id for word in words if word.confirmed] == [second.id]


def test_an_event_needs_a_picture_and_a_real_time(fresh):
    silence = Pcm(np.zeros(RATE), RATE)
    with pytest.raises(InputError, match="number of pictures"):
        fresh.observe_event(silence, [])
    with pytest.raises(InputError, match="since 1970"):
        fresh.observe_event(silence, LESSON / "new/dog.jpg", time=DAY.replace(year=1900))
