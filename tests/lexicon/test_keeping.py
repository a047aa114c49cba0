"""What is stored is whole, outlasts the models, and goes when deleted."""

import contextlib
import dataclasses
import sqlite3

import pytest

from ostend import Event, InputError, NotFoundError, ServerError
from ostend.v1 import lexicon_pb2 as pb
from ostend.v1 import lexicon_pb2_grpc
from ostend_services.lexicon import words
from ostend_services.phoneme.model import BUNDLED
from ostend_services.runtime import helpers
from support import BLANK_IMAGE, DOG_SENTENCE, LESSON, refused, served


@pytest.mark.parametrize(
    "bad, reason",
    [
        (Event("missing.wav", LESSON / "new/dog.jpg"), "NO_FILE"),
        (Event(b"not sound", LESSON / "new/dog.jpg"), "NOT_AUDIO"),
        (Event(DOG_SENTENCE, BLANK_IMAGE), "NO_OBJECT"),
        (Event(DOG_SENTENCE, []), "NO_PICTURES"),
        (Event(DOG_SENTENCE, LESSON / "new/dog.jpg", 1, 99), "BAD_SPAN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_bad_event_leaves_every_lexicon_as_it_was(client, toys, fresh, bad, reason):
    before = client.lexicons(), toys.words()
    good = Event(LESSON / "new/who-threw-the-ball-so-far.opus", LESSON / "new/ball.jpg")
    for lexicon in (toys, fresh):
        with pytest.raises(InputError) as caught:
            lexicon.learn([good, bad])
        assert caught.value.reason == reason
    assert (client.lexicons(), toys.words()) == before


def test_a_lesson_that_just_stops_stores_nothing(channel, fresh):
    steps = [
        {"begin": fresh.name},
        {"picture": {"image": {"file": (LESSON / "new/dog.jpg").read_bytes()}}},
        {
            "recording": {
                "audio": {"file": DOG_SENTENCE.read_bytes()},
                "events": [{"pictures": [0]}],
            }
        },
    ]
    with refused("INVALID_ARGUMENT", "NO_COMMIT"):
        list(
            lexicon_pb2_grpc.LexiconServiceStub(channel).Observe(
                pb.ObserveRequest(**s) for s in steps
            )
        )
    with pytest.raises(NotFoundError):
        fresh.words()


def test_a_lost_peer_is_named(tmp_path, events):
    gone = f"unix:{tmp_path}/none"
    with served(tmp_path, peers={"shape": gone}) as client:
        with pytest.raises(ServerError, match=r"the shape service at .* cannot be reached"):
            client.lexicon().learn(events[:1])
        assert client.lexicons() == []


def test_deleted_recordings_leave_the_disk(tmp_path, events):
    with served(tmp_path) as client:
        client.lexicon("kept").observe(events[:1])
        client.lexicon("gone").observe(events[-1:])
        with contextlib.closing(sqlite3.connect(tmp_path / "lexicon.sqlite")) as db:
            kept, gone = (
                data[20_000:20_100] for (data,) in db.execute("SELECT data FROM recordings")
            )
        client.lexicon("gone").delete()
        disk = b"".join(path.read_bytes() for path in tmp_path.glob("*.*"))
        assert kept in disk and gone not in disk
        assert events[-1].audio.name.encode() not in disk
        assert [summary.name for summary in client.lexicons()] == ["kept"]


def test_a_lexicon_outlasts_new_models(tmp_path, events, monkeypatch):
    with served(tmp_path) as client:
        lexicon = client.lexicon()
        lexicon.learn(events[:36])
        lexicon.label(lexicon.look(LESSON / "new/dog.jpg")[0].word, "dog")
        lexicon.teach([("all of it", LESSON / "new/who-threw-the-ball-so-far.opus")])
        before = lexicon.words()
    monkeypatch.setattr("ostend_services.shape.encoder.MODEL_ID", "outline-next")
    monkeypatch.setattr(helpers, "WORTH_SECONDS", float("inf"))  # A helper would keep the old id.
    with served(tmp_path, phoneme_model=BUNDLED / "paper") as client:
        lexicon = client.lexicon()
        heard = lexicon.listen(LESSON / "new/who-threw-the-ball-so-far.opus")
        assert [word.word for word in heard] == ["all of it"]
        assert lexicon.look(LESSON / "new/dog.jpg")[0].word == "dog"
        assert lexicon.words() == before
    with served(tmp_path) as client:
        assert [word.word for word in client.lexicon().listen(DOG_SENTENCE)] == ["dog"]


def test_a_labelled_word_stays_when_it_is_not_found_again():
    def word(name, place, **changes):
        made = words.Word(
            name, False, False, "D AO G", 1, 1, b"", [words.Example(place, 0, 1)], [place]
        )
        return dataclasses.replace(made, **changes)

    old = [word("dawg", 1, labelled=True), word("lost", 2), word("again", 3)]
    after = words.succeed(old, [word("", 3), word("", 4)])
    assert [(w.name, w.prototypes) for w in after] == [
        ("again", [3]),
        ("dawg-2", [4]),
        ("dawg", [1]),
    ]
