"""Image files and raw pixels to small, upright RGB or RGBA arrays."""

import io
from typing import Any

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ostend_services.errors import BadInput, OverLimit

SIDE = 320
MAX_PIXELS = 120_000_000

Pixels = NDArray[Any]
"""Always uint8, which OpenCV's signatures cannot promise."""

_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS stands in its place, and is checked before decoding.


def decode_file(data: bytes) -> Pixels:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            _check_size(*image.size)
            image.draft(None, (SIDE, SIDE))
            ImageOps.exif_transpose(image, in_place=True)
            return _reduced(image)
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise BadInput("NOT_AN_IMAGE", "the file is not an image, or is damaged") from error


def decode_pixels(data: bytes, width: int, height: int, channels: int) -> Pixels:
    if channels not in _MODES or min(width, height) < 1 or len(data) != width * height * channels:
        raise BadInput(
            "BAD_PIXELS",
            f"{len(data)} bytes are not {width} x {height} pixels of 1, 3 or 4 channels",
        )
    _check_size(width, height)
    return _reduced(Image.frombytes(_MODES[channels], (width, height), data))


def encode(pixels: Pixels) -> bytes:
    """A file with no metadata: JPEG for plain RGB, and PNG for a mask or with transparency."""
    file = io.BytesIO()
    if pixels.shape[2:] == (3,):
        Image.fromarray(pixels).save(file, "JPEG", quality=92, subsampling=0)
    else:
        Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def _reduced(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey where it should scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.asarray(image)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        message = f"the image is {width} x {height}, over {MAX_PIXELS // 10**6} megapixels"
        raise OverLimit("IMAGE_TOO_LARGE", message)
