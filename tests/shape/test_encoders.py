"""Help in finding the object, the paper's encoder, embeddings, sets and video."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import faces
from ostend import Event, InputError, OstendError, Photo
from ostend_services.shape import compare, figure, outline, paper
from ostend_services.shape.compare import Sets
from support import BLANK_IMAGE, LESSON, drawing, image_file, ostend, polygon

FIGURE = polygon()[..., 0] < 128


def room(seed):
    patches = np.random.default_rng(seed).integers(90, 220, (12, 12, 3), dtype=np.uint8)
    return patches.repeat(20, axis=0).repeat(20, axis=1)


def in_room(seed=0):
    return np.where(FIGURE[..., None], polygon(), room(seed))


def distance(client, a, b, **options):
    return client.nearest_shapes([a, b], **options)[0][0].distance


@pytest.mark.parametrize(
    "help",
    [
        {"background": image_file(room(0))},
        {"background": image_file((room(0) * 0.8).astype(np.uint8), "JPEG", quality=95)},
        {"mask": image_file(FIGURE)},
        {"mask": image_file(FIGURE.astype(np.uint8))},
        {"mask": image_file(np.uint8(255) * FIGURE.repeat(2, 0).repeat(2, 1))},
        {"mask": image_file(np.dstack([0 * room(0), np.uint8(255) * FIGURE]))},
    ],
    ids=["empty scene", "darker empty scene", "1-bit", "0 and 1", "larger", "transparent"],
)
def test_clutter_is_overcome_with_help(client, help):
    alone, helped = client.see([in_room(), Photo(in_room(), **help)])
    assert "dinov2" in alone.message
    found = np.asarray(Image.open(io.BytesIO(helped.mask))) > 127
    assert (found & FIGURE).sum() / (found | FIGURE).sum() > 0.93
    assert helped.quality > 0.9
    assert distance(client, helped.image, Photo(in_room(), **help)) < 1e-3


def test_a_box_picks_the_object_at_full_size_in_the_upright_picture(client):
    scene = np.full((3000, 4000, 3), 255, np.uint8)
    scene[1000:2000, 1500:2500], scene[100:340, 3000:3240] = 40, polygon()
    exif = Image.Exif()
    exif[0x0112] = 6
    file = image_file(np.rot90(scene), "JPEG", exif=exif)
    assert distance(client, Photo(file, (3056, 172, 128, 104)), polygon()) < 0.1
    assert distance(client, file, polygon()) > 0.5


@pytest.mark.parametrize(
    "help, cause",
    [
        ({"box": (500, 0, 50, 50)}, "box holds under"),
        ({"box": (0, 0, np.nan, 50)}, "box holds under"),
        ({"mask": image_file(FIGURE[:100])}, "other proportions"),
        ({"mask": b"text"}, "its mask: the file is not an image"),
        ({"mask": image_file(FIGURE & False)}, "no object"),
        ({"background": image_file(in_room())}, "no object"),
        ({"background": image_file(room(1))}, "does not match"),
    ],
)
def test_help_that_does_not_fit_is_refused(client, help, cause):
    (result,) = client.see([Photo(in_room(), **help)])
    assert cause in result.message


def test_quality_falls_where_the_object_leaves_the_picture(client):
    whole, cut = client.see([polygon(), polygon()[100:]])
    assert whole.quality > 0.95 > cut.quality


@given(st.floats(0.6, 1.2), st.floats(0, 6.3), st.complex_numbers(max_magnitude=15))
def test_the_papers_histogram_does_not_depend_on_place_size_or_turn(client, scale, turn, shift):
    shapes = [polygon(), polygon(scale, turn, shift), drawing("rectangle", (60, 70, 180, 170))]
    same, other = client.nearest_shapes(shapes, encoder="paper")[0]
    assert same.index == 1 and same.distance < 0.7 * other.distance
    z = outline.trace(np.uint8(255) * FIGURE)
    moved = paper.shape_histogram(z * scale * np.exp(1j * turn) + shift)
    assert np.allclose(moved, paper.shape_histogram(z), atol=1e-4)


@given(st.integers(0, 2**32 - 1), st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_the_papers_set_distance(seed, sizes):
    rng, bounds = np.random.default_rng(seed), np.cumsum([0, *sizes])
    cells = rng.random((bounds[-1], 9), np.float32) * (rng.random((bounds[-1], 9)) < 0.6)

    def chi_square(x, y):
        return sum((a - b) ** 2 / (a + b) for a, b in zip(x, y, strict=True) if a + b)

    groups, sets = np.split(cells, bounds[1:-1]), Sets(np.sqrt(cells), bounds)
    wanted = [
        [4 * np.mean(sorted(chi_square(x, y) for x in a for y in b)[:4]) for b in groups]
        for a in groups
    ]
    assert np.allclose(paper.set_distances(sets, range(len(sizes)), sets), wanted, atol=1e-4)


def test_videos_folders_and_drawings(address, tmp_path):
    frames = [np.full((240, 240, 3), 255, np.uint8), *(polygon(turn=n / 20) for n in range(99))]
    (tmp_path / "turning.mkv").write_bytes(faces.video_file(frames, np.arange(100) / 25))
    (tmp_path / "views").mkdir()
    files = {
        "views/a.png": polygon(0.8, 1),
        "views/b.png": polygon(1, 2),
        "a.png": drawing("ellipse", (50, 70, 190, 170)),
    }
    for name, image in files.items():
        (tmp_path / name).write_bytes(image_file(image))
    (tmp_path / "blank.png").write_bytes(BLANK_IMAGE)
    arguments = ["turning.mkv", "a.png", "views", "blank.png", "--nearest", "1", "--draw", "out"]
    run = ostend("shapes", *arguments, "--json", "--server", address, cwd=tmp_path)
    found = [line.get("reason") or line["nearest"][0]["file"] for line in run.lines]
    assert (run.status, found[0], *found[2:]) == (1, "views", "turning.mkv", "NO_OBJECT")
    drawn = {str(path.relative_to(tmp_path / "out")) for path in tmp_path.glob("out/**/*.png")}
    assert drawn == {f"{name}.shape.png" for name in files}


@pytest.mark.parametrize("encoder", ["paper", "given"])
def test_a_lexicon_keeps_the_encoder_that_it_began_with(fresh, events, encoder):
    toys, rng = sorted({event.images[0].parts[-3] for event in events}), np.random.default_rng(0)

    def shown(toy, picture):
        return (
            picture
            if encoder == "paper"
            else 5 * np.eye(8)[toys.index(toy)] + rng.normal(0, 0.3, 8)
        )

    lesson = [Event(e.audio, [shown(p.parts[-3], p) for p in e.images]) for e in events]
    assert len(fresh.learn(lesson, encoder=encoder).words) == len(toys)
    (heard,) = fresh.listen(LESSON / "new/his-rocket-went-up-very-fast.opus")
    assert fresh.look(shown("rocket", LESSON / "new/rocket.jpg"))[0].word == heard.word
    assert fresh.look(LESSON / "new/ladder.jpg" if encoder == "paper" else np.eye(8)[7]) == []
    with pytest.raises(OstendError, match=f"keeps its encoder, which is {encoder}"):
        fresh.observe(events[:1], encoder="outline")
    with pytest.raises(InputError, match="embeddings"):
        fresh.observe([Event(events[0].audio, [np.ones(3)])])


def test_products_with_halves_are_those_with_floats():
    rng = np.random.default_rng(0)
    halves = (rng.normal(size=(50, 37)) * 10.0 ** rng.integers(-7, 0, (50, 37))).astype(np.float16)
    halves[0], views = 0, rng.uniform(-1, 1, (3, 37)).astype(np.float32)
    normal = np.where(np.abs(halves) < 2.0**-14, 0, halves).astype(np.float32)
    found = compare.half_products(views, halves.view(np.uint16))
    assert np.allclose(found, views @ normal.T, atol=1e-6)


def test_deviations_are_mahalanobis_distances():
    rng = np.random.default_rng(0)
    colours, mean, root = (
        rng.normal(size=(5, 7, 3)).astype("f"),
        rng.normal(size=3),
        rng.random((3, 3)),
    )
    covariance, offsets = root @ root.T + np.eye(3), colours - mean
    squares = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=2)
    assert np.allclose(figure._deviations(colours, mean, covariance) ** 2, squares, rtol=1e-4)
