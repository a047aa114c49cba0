import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from ostend import inputs, wire
from ostend.v1 import shape_pb2 as pb
from ostend.v1 import shape_pb2_grpc
from ostend_services.shape.encoder import SAME_KIND_DISTANCE
from ostend_services.shape.histogram import soft_histogram
from support import BLANK_IMAGE, LESSON, drawing, image_file, polygon, refused

DOG = Image.open(LESSON / "new/dog.jpg").convert("RGB")
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@pytest.fixture(scope="module")
def stub(channel):
    return shape_pb2_grpc.ShapeServiceStub(channel)


def encode(stub, image):
    request = pb.EncodeRequest(images=[inputs.image_message(image)], include_mask=True)
    return stub.Encode(request).results[0]


def mask(stub, image):
    return np.asarray(Image.open(io.BytesIO(encode(stub, image).mask))) > 127


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def distance(stub, a, b, channel=pb.CHANNEL_SHAPE):
    sides = [{"images": [inputs.image_message(image)]} for image in (a, b)]
    request = pb.ShapeServiceCompareRequest(queries=sides[0], references=sides[1], channel=channel)
    return wire.unpack(stub.Compare(request).distances).item()


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "HEIF", "AVIF", "BMP", "TIFF", "GIF"])
def test_every_format_shows_the_same_object(stub, kind):
    assert overlap(mask(stub, image_file(DOG, kind)), mask(stub, np.asarray(DOG))) > 0.9


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_grey_and_print_colours(stub, mode):
    image = image_file(Image.fromarray(polygon()).convert(mode), "JPEG")
    assert overlap(mask(stub, image), polygon()[..., 0] < 128) > 0.93


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_rotated_photo_is_turned_upright(stub, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = image_file(DOG.transpose(Image.Transpose.ROTATE_90), kind, exif=exif)
    assert overlap(mask(stub, sideways), mask(stub, np.asarray(DOG))) > 0.9


def test_48_megapixels(stub):
    large = image_file(DOG.resize((6928, 6928), Image.Resampling.NEAREST), "JPEG")
    assert distance(stub, large, np.asarray(DOG)) < SAME_KIND_DISTANCE / 2


def test_alpha_is_the_mask(stub):
    clutter = np.random.default_rng(0).integers(0, 256, (240, 240, 4), np.uint8)
    clutter[..., 3] = 255 * (polygon()[..., 0] < 128)
    assert overlap(mask(stub, image_file(clutter)), clutter[..., 3] > 0) > 0.99


def test_a_silhouette_has_either_polarity(stub):
    black = polygon(colour="black")
    assert distance(stub, black, np.asarray(ImageOps.invert(Image.fromarray(black)))) < 1e-4


@pytest.mark.parametrize(
    "image, reason",
    [
        (BLANK_IMAGE, "NO_OBJECT"),
        (drawing("line", (10, 10, 200, 220)), "NO_OBJECT"),
        (drawing("ellipse", (100, 100, 103, 103)), "NO_OBJECT"),
        (np.zeros((1, 1), np.uint8), "NO_OBJECT"),
        (np.zeros((50, 50, 4), np.uint8), "NO_OBJECT"),
        (b"not a picture", "NOT_AN_IMAGE"),
        (image_file(DOG)[:2000], "NOT_AN_IMAGE"),
        (image_file(Image.new("1", (12_000, 12_000))), "IMAGE_TOO_LARGE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_shows_no_object_has_no_shape(stub, image, reason):
    result = encode(stub, image)
    assert result.failure.reason == reason and not result.HasField("features")


def test_clutter_is_refused_with_the_remedy(stub):
    patches = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    assert "plain background" in encode(stub, patches.repeat(20, 0).repeat(20, 1)).failure.message


@given(st.floats(0.6, 1.1), st.floats(0, 6.28), st.complex_numbers(max_magnitude=15))
def test_shape_does_not_depend_on_place_size_or_turn(stub, scale, turn, shift):
    moved = distance(stub, polygon(), polygon(scale, turn, shift))
    assert (
        moved
        < SAME_KIND_DISTANCE
        < distance(stub, polygon(), drawing("ellipse", (50, 50, 190, 190)))
    )


def test_shape_and_colour_are_separate(stub):
    red, ball = polygon(colour="red"), drawing("ellipse", (50, 50, 190, 190))
    assert (
        distance(stub, polygon(), red)
        < SAME_KIND_DISTANCE / 10
        < 0.5
        < distance(stub, polygon(), red, pb.CHANNEL_COLOUR)
    )
    assert distance(stub, polygon(), ball, pb.CHANNEL_COLOUR) < SAME_KIND_DISTANCE / 10


@given(seeds, st.lists(st.sampled_from([1, 2, 99, 100, 450]), min_size=2, max_size=4))
def test_set_distances_and_nearest(stub, rng, sizes):
    views = rng.random((sum(sizes), 5))
    views /= np.linalg.norm(views, axis=1, keepdims=True)
    sets = np.split(views, np.cumsum(sizes)[:-1])
    expected = np.array(
        [[np.sort(1 - a @ b.T)[:, : min(4, 1 + len(b) // 100)].mean() for b in sets] for a in sets]
    )
    queries = {"features": {"shape": wire.pack(views)}, "sizes": sizes}
    reply = stub.Compare(pb.ShapeServiceCompareRequest(queries=queries))
    assert wire.unpack(reply.distances) == pytest.approx(expected, abs=1e-5)
    reply = stub.Compare(pb.ShapeServiceCompareRequest(queries=queries, nearest=99))
    np.fill_diagonal(expected, np.inf)
    assert wire.unpack(reply.references).tolist() == expected.argsort(axis=1)[:, :-1].tolist()


def test_another_encoders_features_are_refused(stub):
    queries = {"features": {"model_id": "other", "shape": wire.pack([[1]])}}
    request = pb.ShapeServiceCompareRequest(
        queries=queries, references={"images": [{"file": image_file(DOG)}]}
    )
    with refused("FAILED_PRECONDITION", "MODEL_MISMATCH"):
        stub.Compare(request)


@given(seeds)
def test_soft_histogram(rng):
    places, weights = rng.random((3, 20)), rng.random(20)
    x, y = (np.maximum(0, 1 - np.abs(places[n, :, None] * 3 - np.arange(4))) for n in (0, 1))
    z = np.maximum(0, 1 - np.abs((places[2, :, None] * 5 - np.arange(5) + 2.5) % 5 - 2.5))
    counts = soft_histogram(tuple(places), (4, 4, 5), (False, False, True), weights)
    assert counts == pytest.approx(np.einsum("n,ni,nj,nk->ijk", weights, x, y, z))
