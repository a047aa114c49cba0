"""Lessons as folders and as a narrated video."""

import shutil

import pytest

import faces
from ostend import Event, InputError, Narration, read_events
from support import DOG_SENTENCE, LESSON, ostend


def test_a_folder_for_each_thing(tmp_path, events):
    for event in events[:12]:
        folder = tmp_path / event.images[0].parts[-3] / event.images[0].parts[-2]
        shutil.copytree(event.images[0].parent, folder, dirs_exist_ok=True)
        shutil.copy(event.audio, folder / event.audio.name.upper())
        (folder / f"._{event.audio.name}").touch()

    def named(some):
        return sorted((e.audio.name.upper(), [p.parts[-3:] for p in e.images]) for e in some)

    assert named(read_events(tmp_path)) == named(events[:12])
    shutil.copy(DOG_SENTENCE, tmp_path)
    with pytest.raises(InputError, match="no pictures beside them"):
        read_events(tmp_path)


def test_a_narrated_video(fresh, events, address, tmp_path):
    (tmp_path / "toys.mkv").write_bytes(faces.film(events))
    run = ostend("learn", tmp_path / "toys.mkv", "-l", fresh.name, "--server", address, "--json")
    assert len(run.lines) == 6
    assert run.lines[0]["images"][0].startswith(f"{tmp_path}/toys.mkv#t=")
    assert fresh.listen(DOG_SENTENCE)[0].word == fresh.look(LESSON / "new/dog.jpg")[0].word
    assert fresh.observe([Narration(tmp_path / "toys.mkv")]) == 0


def test_a_video_with_nothing_to_see_is_refused(fresh, events):
    for video in (faces.film(events[:2], blank=True), DOG_SENTENCE):
        with pytest.raises(InputError, match="no object is found"):
            fresh.observe([Narration(video)])


def test_an_events_pictures_may_come_in_any_collection(fresh, events):
    audio, images = events[0].audio, events[0].images
    assert fresh.observe([Event(audio, set(images))]) == 1
    assert fresh.observe([Event(audio, iter(images)), Event(audio, images)]) == 0
