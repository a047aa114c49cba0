"""Colour words, taught things, and which picture an utterance means."""

import io
import wave

import numpy as np
import pytest
from PIL import Image

from ostend import Event, InputError, Pcm
from ostend.inputs import image_message
from ostend.v1 import lexicon_pb2, lexicon_pb2_grpc
from support import (
    BLANK_IMAGE,
    DOG_SENTENCE,
    LESSON,
    NO_NAME_SENTENCE,
    RATE,
    drawing,
    polygon,
    samples_of,
)

DOG, FISH, LADDER = (LESSON / f"new/{name}.jpg" for name in ("dog", "fish", "ladder"))
FORMS = [
    lambda colour: polygon(colour=colour),
    lambda colour: drawing("ellipse", (40, 40, 200, 200), colour),
    lambda colour: drawing("rectangle", (30, 95, 210, 145), colour),
    lambda colour: drawing("polygon", (120, 30, 210, 200, 30, 200), colour),
]


def test_words_for_colours(fresh, events):
    """What was said for each toy is said for one colour, on four forms."""
    colours = {"dog": "red", "ball": "green", "fish": "navy", "rocket": "orange"}
    shown = (
        Event(e.audio, FORMS[n % 4](colours[e.images[0].parts[-3]]))
        for n, e in enumerate(events[:48])
    )
    assert [word.colour for word in fresh.learn(shown).words] == [True] * 4
    (red,) = fresh.listen(DOG_SENTENCE)
    star = (120, 20, 145, 100, 220, 120, 145, 140, 120, 220, 95, 140, 20, 120, 95, 100)
    new = [drawing("polygon", star, colour) for colour in ("green", "red")]
    assert [word.word for word in fresh.look(new[1])] == [red.word]
    assert fresh.which(DOG_SENTENCE, new).best == 1


@pytest.mark.parametrize("other", [1, 3], ids=["ball", "rocket"])
def test_like_names_for_like_things_stay_apart(fresh, events, other):
    """In this voice, dog has the vowel of ball and of rocket. Here its thing is like theirs too."""
    forms = {0: (40, 60, 200, 180), other: (40, 85, 200, 155)}
    shown = [
        Event(e.audio, drawing("ellipse", forms[n // 12]) if n // 12 in forms else e.images)
        for n, e in enumerate(events)
    ]
    assert len(fresh.learn(shown).words) == 6
    names = [[word.word for word in fresh.look(drawing("ellipse", box))] for box in forms.values()]
    assert names[0] == [word.word for word in fresh.listen(DOG_SENTENCE)] != names[1]


def test_a_word_is_heard_with_its_thing_and_seen_with_its_sound(toys, name_of, channel):
    assert "/dog/" in toys.listen(DOG_SENTENCE)[0].image
    request = lexicon_pb2.LookRequest(
        lexicon="toys", images=[image_message(DOG)], include_sounds=True
    )
    sound = lexicon_pb2_grpc.LexiconServiceStub(channel).Look(request).sounds[name_of["dog"]]
    assert sound == toys.word(name_of["dog"]).sounds[0]
    with wave.open(io.BytesIO(sound)) as file:
        alone = np.pad(np.frombuffer(file.readframes(RATE), "<i2"), RATE // 2)
    assert [word.word for word in toys.listen(Pcm(alone, RATE))] == [name_of["dog"]]


def test_which_picture_is_meant(toys):
    choice = toys.which(DOG_SENTENCE, [FISH, BLANK_IMAGE, DOG])
    assert choice.best == 2 and choice.scores[1] == 0
    assert toys.which(DOG_SENTENCE, [FISH, LADDER]).best is None
    assert toys.which(NO_NAME_SENTENCE, [DOG]).best is None
    with pytest.raises(InputError, match="image 2: the file is not an image"):
        toys.which(DOG_SENTENCE, [DOG, b"text"])


def test_a_taught_word_can_have_pictures(fresh, sayings):
    fresh.teach([("Rex", sayings["dog"][0], [DOG]), ("swim", sayings["fish"][0])])
    fresh.teach([("Rex", sayings["dog"][1])])
    assert [word.word for word in fresh.look(DOG)] == ["Rex"]
    assert fresh.look(FISH) == []
    assert Image.open(io.BytesIO(fresh.word("Rex").pictures[0])).size == Image.open(DOG).size


def test_the_surface_peaks_inside_and_near_the_score(toys):
    for word in toys.words():
        surface = toys.word(word.word).surface
        assert surface.bits.max() == pytest.approx(word.score, rel=0.5)
        assert surface.bits[-1, -1] < surface.bits.max() / 2


def test_the_papers_learner_finds_names_and_its_control_finds_what_is_common(fresh, toys, events):
    names = {
        str(event.audio): [(word.start, word.end) for word in heard]
        for event, heard in zip(events, toys.listen_each(e.audio for e in events), strict=True)
    }

    def on_names(words):
        return sum(any(a < (w.start + w.end) / 2 < b for a, b in names[w.audio]) for w in words)

    words = fresh.learn(events, method="cell").words
    assert on_names(words[:6]) >= 4 and len(words) <= 15
    assert fresh.word(words[0].word).surface.bits.max() == pytest.approx(words[0].score, rel=0.3)
    assert len(fresh.listen(Pcm(samples_of(events[0].audio), RATE), best=True)) >= 1
    control = fresh.learn(method="audio-only").words
    assert control and fresh.word(control[0].word).surface is None
    with pytest.raises(InputError, match="only default, cell and audio-only"):
        fresh.learn(method="other")
