from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ostend import InputError, NotFoundError, OstendError, Pcm
from support import FISH_SENTENCE, LESSON, NO_NAME_SENTENCE, RATE, in_chunks, stretched


@pytest.mark.parametrize("count", [1, 3, 9])
def test_taught_words_are_trimmed_and_heard(fresh, sayings, count):
    words = fresh.teach(
        (toy, pcm) for toy in ("flower", "fish") for pcm in sayings[toy][:count]
    ).words
    assert [(word.word, word.taught) for word in words] == [("flower", True), ("fish", True)]
    assert all(0.9 < word.start < word.end < 1.8 for word in words)
    assert [word.word for word in fresh.listen(FISH_SENTENCE)] == ["fish", "flower"]
    assert fresh.listen(NO_NAME_SENTENCE) == []


@pytest.mark.parametrize("pace, of_twelve", [(1 / 3, 10), (1 / 2, 12), (1.5, 12), (2, 11)])
def test_a_word_is_heard_at_another_pace(fresh, sayings, pace, of_twelve):
    fresh.teach((toy, pcm) for toy, some in sayings.items() for pcm in some[:3])
    right = 0
    for toy, some in sayings.items():
        for said in (stretched(pcm.samples, pace) for pcm in some[3:5]):
            heard = [word.word for word in fresh.listen(Pcm(said, RATE))]
            assert heard == [word.word for word in fresh.listen_live(in_chunks(said))]
            right += heard == [toy]
    assert right >= of_twelve


def test_a_word_is_heard_whole_across_a_pause(fresh, sayings):
    fresh.teach((toy, pcm) for toy, some in sayings.items() for pcm in some[:3])
    samples = sayings["umbrella"][4].samples
    halting = np.insert(samples, RATE + RATE // 8, np.zeros(RATE * 7 // 10))
    (heard,) = fresh.listen(Pcm(halting, RATE), best=True)
    assert heard.word == "umbrella"
    assert (heard.start, heard.end) == pytest.approx((1, len(halting) / RATE - 1), abs=0.1)


def test_the_longer_word_wins_over_one_that_begins_it(fresh, sayings):
    def beginning(pcm):
        return Pcm(
            np.pad(pcm.samples[: RATE + (len(pcm.samples) - 2 * RATE) * 3 // 5], (0, RATE)), RATE
        )

    some = sayings["umbrella"][:3]
    fresh.teach(
        [*(("umbrella", pcm) for pcm in some), *(("umbre", beginning(pcm)) for pcm in some)]
    )
    assert [word.word for word in fresh.listen(sayings["umbrella"][4])] == ["umbrella"]
    assert [word.word for word in fresh.listen(beginning(sayings["umbrella"][4]))] == ["umbre"]
    both = np.concatenate(
        [sayings["umbrella"][4].samples, beginning(sayings["umbrella"][4]).samples]
    )
    assert [word.word for word in fresh.listen_live(in_chunks(both))] == ["umbrella", "umbre"]


def test_sound_alikes_and_odd_examples_are_warned_of(fresh, sayings):
    assert (
        fresh.teach((toy, pcm) for toy, some in sayings.items() for pcm in some[:3]).warnings == []
    )
    (warning,) = fresh.teach(("hound", pcm) for pcm in sayings["dog"][3:6]).warnings
    assert "'hound' sounds like 'dog'" in warning
    (warning,) = fresh.teach([("fish", sayings["rocket"][5])]).warnings
    assert "unlike the other examples of 'fish'" in warning


def test_examples_add_up_and_none_counts_twice(fresh, sayings):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pcm: fresh.teach([("fish", pcm)]), sayings["fish"][:4] * 2))
    assert [word.examples for word in fresh.words()] == [4]


def test_a_silent_example_is_left_out_and_an_unreadable_one_stops_all(fresh, sayings):
    good, silent = ("fish", sayings["fish"][0]), ("fish", Pcm(np.zeros(RATE), RATE))
    with pytest.raises(InputError, match="no example holds speech"):
        fresh.teach([silent])
    with pytest.raises(InputError, match="'dog': the file is not audio"):
        fresh.teach([good, ("dog", b"text")])
    with pytest.raises(NotFoundError):
        fresh.words()
    taught = fresh.teach([good, silent])
    assert (taught.words[0].examples, taught.silent_examples) == (1, [1])


def test_taught_words_outlast_learning_and_names_stay_unique(fresh, sayings, events):
    fresh.teach([("mine", sayings["rocket"][0])])
    with pytest.raises(OstendError, match="no words for things"):
        fresh.look(LESSON / "new/dog.jpg")
    learned = fresh.learn(events[:36]).words
    assert [word.word for word in fresh.words()] == [*(word.word for word in learned), "mine"]
    with pytest.raises(OstendError, match="names a learned word"):
        fresh.teach([(learned[0].word, sayings["dog"][0])])
    with pytest.raises(OstendError, match="already has a word"):
        fresh.label(learned[0].word, "mine")


def test_a_name_is_the_same_however_it_was_typed(fresh, sayings):
    names = ["café", " cafe\N{COMBINING ACUTE ACCENT} "]
    (word,) = fresh.teach(zip(names, sayings["dog"], strict=False)).words
    assert (word.word, word.examples) == ("café", 2)


@pytest.mark.parametrize("name", ["", " ", "a\nb", "x" * 101, "\udcff"], ids=ascii)
def test_a_bad_name_is_refused(client, sayings, name):
    with pytest.raises(InputError) as caught:
        client.lexicon(name).teach([("dog", sayings["dog"][0])])
    assert caught.value.reason == "BAD_NAME"
