"""Image files and raw pixels to small, upright RGB or RGBA arrays."""

import contextlib
import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from ostend_services.errors import BadInput, OverLimit

SIDE = 320
MAX_PIXELS = 120_000_000

Pixels = NDArray[Any]
"""Always uint8, which OpenCV's signatures cannot promise."""

Box = tuple[float, float, float, float]
"""x, y, width and height, in pixels."""
Region = tuple[float, float, float, float]
"""Left, top, right and bottom, from 0 to 1."""
WHOLE: Region = (0, 0, 1, 1)
BOX_MARGIN = 0.08

_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS stands in its place, and is checked before decoding.


def decode_file(data: bytes, box: Box | None = None) -> tuple[Pixels, Region]:
    """The picture, or a little more of it than the box, and what part of the whole that is."""
    with _opened(data) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        region = _region(box, image.size[sideways], image.size[not sideways])
        return _decoded(image, region), region


def decode_part(data: bytes, region: Region) -> Pixels:
    with _opened(data) as image:
        return _decoded(image, region)


def decode_pixels(
    data: bytes, width: int, height: int, channels: int, box: Box | None = None
) -> tuple[Pixels, Region]:
    if channels not in _MODES or min(width, height) < 1 or len(data) != width * height * channels:
        raise BadInput(
            "BAD_PIXELS",
            f"{len(data)} bytes are not {width} x {height} pixels of 1, 3 or 4 channels",
        )
    _check_size(width, height)
    region = _region(box, width, height)
    return _decoded(Image.frombytes(_MODES[channels], (width, height), data), region), region


def encode(pixels: Pixels) -> bytes:
    """A file with no metadata: JPEG for plain RGB, and PNG for a mask or with transparency."""
    file = io.BytesIO()
    if pixels.shape[2:] == (3,):
        Image.fromarray(pixels).save(file, "JPEG", quality=92, subsampling=0)
    else:
        Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


@contextlib.contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            _check_size(*image.size)
            yield image
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise BadInput("NOT_AN_IMAGE", "the file is not an image, or is damaged") from error


def _region(box: Box | None, width: int, height: int) -> Region:
    if box is None:
        return WHOLE
    corners = np.array([box[:2], np.add(box[:2], box[2:])]).clip(0, (width, height))
    if not (corners[1] - corners[0]).min() >= 8:
        raise BadInput("BAD_BOX", f"the box holds under 8 x 8 of the {width} x {height} pixels")
    corners += BOX_MARGIN * (corners - corners[::-1])
    left, top, right, bottom = (corners / (width, height)).clip(0, 1).ravel().tolist()
    return left, top, right, bottom


def _decoded(image: Image.Image, region: Region) -> Pixels:
    side = round(SIDE / max(region[2] - region[0], region[3] - region[1]))
    image.draft(None, (side, side))
    ImageOps.exif_transpose(image, in_place=True)
    if region != WHOLE:
        left, top, right, bottom = np.multiply(region, image.size * 2).tolist()
        image = image.crop((int(left), int(top), math.ceil(right), math.ceil(bottom)))
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey where it should scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    image.thumbnail((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.asarray(image)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        message = f"the image is {width} x {height}, over {MAX_PIXELS // 10**6} megapixels"
        raise OverLimit("IMAGE_TOO_LARGE", message)
