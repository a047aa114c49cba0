"""The main job, on the demo's lesson."""

import random
from pathlib import Path

import numpy as np
import pytest

from ostend import Event, InputError, Pcm
from support import (
    BLANK_IMAGE,
    DOG_SENTENCE,
    FISH_SENTENCE,
    LESSON,
    NO_NAME_SENTENCE,
    RATE,
    samples_of,
)

TOYS = {"dog", "ball", "fish", "rocket", "flower", "umbrella"}


def kinds(words):
    return sorted({Path(image).parts[-3] for image in word.images}.pop() for word in words)


def test_each_toy_gets_one_word_that_rests_on_its_own_events(toys, events):
    shown = {str(event.audio): event.images[0].parts[-3] for event in events}
    assert kinds(toys.words()) == sorted(TOYS)
    for word in toys.words():
        assert {Path(image).parts[-3] for image in word.images} == {shown[word.audio]}
        assert 0.15 < word.end - word.start < 0.8


def test_words_are_heard_in_new_sentences_and_only_there(toys, name_of):
    for path in LESSON.glob("new/*.opus"):
        expected = [name_of[word] for word in path.stem.split("-") if word in TOYS]
        heard = toys.listen(path)
        assert [word.word for word in heard] == expected
        assert all(word.score >= 0.5 for word in heard)


def test_times_follow_the_recording(toys, speech):
    (once,) = toys.listen(DOG_SENTENCE)
    late = toys.listen(Pcm(np.concatenate([np.zeros(3 * RATE), speech, speech]), RATE))
    starts = [once.start + 3, once.start + 3 + len(speech) / RATE]
    assert [word.start for word in late] == pytest.approx(starts, abs=0.05)


def test_best_gives_the_nearest_word_below_the_threshold(toys):
    (nearest,) = toys.listen(NO_NAME_SENTENCE, best=True)
    assert nearest.score < 0.5
    assert toys.listen(FISH_SENTENCE, best=True) == toys.listen(FISH_SENTENCE)
    assert toys.listen(Pcm(np.zeros(10), RATE), best=True) == []


def test_new_toys_are_named_and_a_stranger_is_not(toys, name_of):
    for path in LESSON.glob("new/*.jpg"):
        assert [w.word for w in toys.look(path)] == (
            [name_of[path.stem]] if path.stem in TOYS else []
        )


def test_a_bad_picture_spoils_no_other(toys, name_of):
    blank, missing, dog = toys.look_each([BLANK_IMAGE, "missing.jpg", LESSON / "new/dog.jpg"])
    assert (blank.reason, missing.reason, dog[0].word) == ("NO_OBJECT", "NO_FILE", name_of["dog"])
    with pytest.raises(InputError, match="no object"):
        toys.look(BLANK_IMAGE)


@pytest.mark.parametrize("seed", range(3))
def test_unrelated_pairs_give_no_words(fresh, events, seed):
    sounds = random.Random(seed).sample([event.audio for event in events], len(events))
    learned = fresh.learn(Event(sound, e.images) for sound, e in zip(sounds, events, strict=True))
    assert learned.words == [] and "chance" in learned.advice


def test_a_lesson_that_is_too_small_says_what_it_needs(fresh, events):
    assert "three or more things" in fresh.learn(events[:2]).advice


def test_a_silent_lesson_says_so(fresh, events):
    silent = (Event(Pcm(np.zeros(1 + 500 * n), RATE), e.images) for n, e in enumerate(events[::4]))
    assert "hold speech" in fresh.learn(silent).advice


def test_events_cut_from_one_long_recording(fresh, events, toys):
    sounds = [samples_of(event.audio) for event in events]
    edges, long = np.cumsum([0, *map(len, sounds)]) / RATE, Pcm(np.concatenate(sounds), RATE)
    words = fresh.learn(
        Event(long, e.images, *edges[n : n + 2]) for n, e in enumerate(events)
    ).words
    offsets = {str(event.audio): edge for event, edge in zip(events, edges, strict=False)}
    expected = [word.start + offsets[word.audio] for word in toys.words()]
    assert [word.start for word in words] == pytest.approx(expected, abs=0.002)


def test_a_row_for_each_photo_counts_each_utterance_once(fresh, events, toys):
    rows = [Event(event.audio, image) for event in events for image in event.images]
    assert fresh.learn(rows).words == toys.words()


def test_learning_goes_on_and_words_keep_their_labels(fresh, events):
    first = fresh.learn(events[:48]).words
    assert kinds(first) == ["ball", "dog", "fish", "rocket"]
    fresh.label(first[0].word, "Rex 🐕")
    assert fresh.observe(events) == 24
    assert fresh.observe(events) == 0
    later = fresh.learn().words
    assert kinds(later) == sorted(TOYS)
    by_name = {word.word: word for word in later}
    for name, word in zip(["Rex 🐕", *(w.word for w in first[1:])], first, strict=True):
        assert kinds([by_name[name]]) == kinds([word])


def test_sentences_said_over_and_over_leave_the_names_whole(fresh, toys, events):
    """The nearest sayings of a name are then all of one sentence, with the same neighbours."""
    rng, shown, again = np.random.default_rng(0), events[:48], []
    for event, named in zip(shown, toys.listen_each(e.audio for e in shown), strict=True):
        sound = samples_of(event.audio)
        for copy in range(6):
            said = Pcm(sound + rng.normal(0, 0.002, len(sound)), RATE + 150 * copy)
            again.append(Event(said, (event if named else shown[rng.integers(48)]).images))
    words = fresh.learn(again).words[:4]
    assert kinds(words) == ["ball", "dog", "fish", "rocket"]
    assert all(word.end - word.start < 0.6 and word.score > 0.35 for word in words)
    assert [len(fresh.listen(path)) for path in (DOG_SENTENCE, NO_NAME_SENTENCE)] == [1, 0]
