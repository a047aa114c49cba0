"""Pictures and videos as people have them, through every call that takes them."""

import io
import itertools
import zipfile

import numpy as np
import pytest
from PIL import Image

import faces
from ostend import Event, InputError, Narration, Photo
from ostend_services.media import images  # noqa: F401  (It teaches Pillow to write HEIC.)
from support import BLANK_IMAGE, DOG_SENTENCE, LESSON, RATE, drawing, image_file

DOG, FISH = LESSON / "new/dog.jpg", LESSON / "new/fish.jpg"
PIXELS = Image.open(DOG).convert("RGB")


def sideways(kind, image=PIXELS):
    exif = Image.Exif()
    exif[0x0112] = 6
    return image_file(image.transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes())


def cut_out(client):
    """Where it is transparent, its pixels are clutter."""
    mask = np.asarray(Image.open(io.BytesIO(next(client.see([DOG])).mask)))
    clutter = np.random.default_rng(0).integers(0, 256, (*mask.shape, 3), np.uint8)
    return image_file(np.dstack([np.where(mask[..., None], PIXELS, clutter), mask]))


GOOD = {
    "sideways JPEG": lambda _: sideways("JPEG"),
    "sideways HEIC": lambda _: sideways("HEIF"),
    "WebP": lambda _: image_file(PIXELS, "WEBP"),
    "transparent": cut_out,
    "48 megapixels": lambda _: image_file(PIXELS.resize((6928, 6928), Image.NEAREST), "JPEG"),
    "over 4 MiB": lambda _: image_file(PIXELS.resize((1300, 1300)), "BMP"),
}
BAD = [
    ("NO_OBJECT", BLANK_IMAGE),
    ("NO_OBJECT", image_file(drawing("line", (10, 10, 200, 220)))),
    ("NO_OBJECT", image_file(drawing("ellipse", (100, 100, 103, 103)))),
    ("NOT_AN_IMAGE", image_file(PIXELS)[:2000]),
    ("IMAGE_TOO_LARGE", image_file(Image.new("1", (12_000, 12_000)))),
]


@pytest.fixture(scope="module")
def kept(client, tmp_path_factory):
    """The last picture that a new lexicon holds after some work."""
    names, saved = map(str, itertools.count()), tmp_path_factory.mktemp("kept") / "saved"

    def kept(work):
        work(lexicon := client.lexicon(f"pictures {next(names)}"))
        lexicon.save(saved)
        lexicon.delete()
        with zipfile.ZipFile(saved) as archive:
            return archive.read([n for n in archive.namelist() if n.startswith("pictures")][-1])

    return kept


@pytest.fixture(scope="module")
def is_the_dog(client):
    """Whether it is near the dog, and nearer than to the dog on its side."""

    def check(thing):
        found = client.nearest_shapes([thing, DOG, np.rot90(PIXELS)], 2)
        if isinstance(found[0], InputError):
            raise found[0]
        return found[0][0].index == 1 and found[0][0].distance < 0.4

    return check


@pytest.fixture(scope="module")
def ways(toys, name_of, kept, is_the_dog):
    return {
        "shapes": is_the_dog,
        "look": lambda image: [word.word for word in toys.look(image)] == [name_of["dog"]],
        "observe": lambda i: is_the_dog(kept(lambda to: to.observe([Event(DOG_SENTENCE, i)]))),
        "observe_event": lambda i: is_the_dog(kept(lambda to: to.observe_event(DOG_SENTENCE, i))),
        "teach": lambda i: is_the_dog(kept(lambda to: to.teach([("it", DOG_SENTENCE, i)]))),
    }


@pytest.mark.parametrize("kind", GOOD)
def test_every_call_sees_the_same_thing_upright(client, toys, ways, kind):
    image = GOOD[kind](client)
    assert [name for name, way in ways.items() if not way(image)] == []
    assert toys.which(DOG_SENTENCE, [FISH, image]).best == 1


@pytest.mark.parametrize("reason, image", BAD, ids=["blank", "line", "dot", "cut short", "vast"])
def test_every_call_names_the_same_cause(ways, reason, image):
    for name, way in ways.items():
        with pytest.raises(InputError) as caught:
            way(image)
        assert (name, caught.value.reason) == (name, reason)


def test_a_mask_is_turned_upright_too(client, is_the_dog):
    mask = Image.open(io.BytesIO(next(client.see([DOG])).mask))
    assert is_the_dog(Photo(DOG, mask=sideways("PNG", mask)))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phones_video_is_upright_and_in_step(kept, is_the_dog, speech, tmp_path, turns):
    """The dog is on show only while the sentence is said, and the sound track starts late."""
    times = np.cumsum(np.resize([0.017, 0.05, 0.033, 0.066], 170)) - 0.017
    fish, until = np.asarray(Image.open(FISH).resize(PIXELS.size)), 2 + len(speech) / RATE
    frames = [np.asarray(PIXELS) if 2 <= seconds <= until else fish for seconds in times]
    options = {"sound_from": 1.5, "turns": turns, "container": "mov"}
    film = faces.video_file(frames, times, np.pad(speech, 2 * RATE), **options)
    assert is_the_dog(kept(lambda to: to.observe([Narration(film)])))
    (tmp_path / "dog.MOV").write_bytes(faces.video_file(frames[60:70], times[:10], turns=turns))
    assert is_the_dog(tmp_path / "dog.MOV")
