"""Batches that are stored, with bad files among the good."""

import pytest

from ostend import Event, InputError, NotFoundError
from support import BLANK_IMAGE, DOG_SENTENCE, FISH_SENTENCE, LESSON, NO_NAME_SENTENCE, ostend

DOG = LESSON / "new/dog.jpg"


@pytest.fixture
def cli(address, fresh, tmp_path):
    (tmp_path / "notes.wav").write_text("words")
    (tmp_path / "blank.png").write_bytes(BLANK_IMAGE)

    def run(*words):
        """Its status, its errors as each file's name and reason, and its other lines."""
        done = ostend(*words, "-l", fresh.name, "--json", cwd=tmp_path, OSTEND_SERVER=address)
        errors = {m["file"].split("/")[-1]: m["reason"] for m in done.lines if "error" in m}
        return done.status, errors, [line for line in done.lines if "error" not in line]

    return run


def test_learn_skips_only_when_asked_and_then_finds_the_same_words(
    cli, fresh, toys, events, tmp_path
):
    rows = [f"{event.audio},{event.images[0].parent},," for event in events]
    rows[3:3] = [
        f"notes.wav,{DOG},,",
        f"gone.wav,{DOG},,",
        f"{DOG_SENTENCE},blank.png,,",
        f"{events[0].audio},{DOG},70,71",
    ]
    (tmp_path / "e.csv").write_text("\n".join(["audio,images,start,end", *rows]), "utf-8")
    assert cli("learn", "e.csv")[0] == 1
    with pytest.raises(NotFoundError):
        fresh.words()
    status, errors, words = cli("learn", "e.csv", "--skip-bad")
    assert errors == {
        "e.csv, line 6": "NO_FILE",
        "notes.wav": "NOT_AUDIO",
        "blank.png": "NO_OBJECT",
        events[0].audio.name: "BAD_SPAN",
    }
    assert status == 1 and fresh.learning().events == len(events)
    assert [word["phones"] for word in words] == [word.phones for word in toys.words()]


def test_an_event_keeps_its_good_pictures(fresh, tmp_path):
    told, shown = [], [BLANK_IMAGE, tmp_path / "gone.jpg", DOG]
    lesson = [Event(DOG_SENTENCE, shown), Event(FISH_SENTENCE, shown[:2])]
    assert fresh.observe(lesson, on_bad=lambda _, error: told.append(error.reason)) == 1
    assert told == ["NO_FILE", "NO_OBJECT"]
    assert fresh.observe([Event(DOG_SENTENCE, DOG)]) == 0


def test_teach_goes_on_and_keeps_the_pictures(cli):
    files = ["gone.wav", "notes.wav", DOG_SENTENCE]
    status, errors, (word,) = cli(
        "teach", *files, "-w", "a", "--image", DOG, "--image", "blank.png"
    )
    assert errors == {"gone.wav": "NO_FILE", "notes.wav": "NOT_AUDIO", "blank.png": "NO_OBJECT"}
    assert (status, word["examples"], word["images"]) == (1, 1, [str(DOG)])


def test_calibrate_goes_on(cli, fresh):
    fresh.teach([("a", DOG_SENTENCE)])
    status, errors, (done,) = cli("calibrate", "notes.wav", DOG_SENTENCE, NO_NAME_SENTENCE)
    assert (status, errors) == (1, {"notes.wav": "NOT_AUDIO"})
    assert DOG_SENTENCE.name in done["warnings"][0]


@pytest.mark.parametrize("bad", [b"words", "no such file"])
def test_nothing_changes_if_nothing_is_left(fresh, bad):
    lenient = {"on_bad": lambda *_: None}
    with pytest.raises(InputError):
        fresh.observe([Event(bad, DOG)], **lenient)
    with pytest.raises(InputError):
        fresh.teach([("a", bad)], **lenient)
    with pytest.raises(NotFoundError):
        fresh.words()
    fresh.teach([("a", DOG_SENTENCE)])
    before = fresh.learning().revision
    with pytest.raises(InputError):
        fresh.calibrate([bad], clear=True, **lenient)
    assert fresh.learning().revision == before
