"""Image messages to pixels."""

import cv2
import numpy as np

from ostend.v1 import common_pb2
from ostend_services.errors import BadInput, about
from ostend_services.media import images
from ostend_services.media.images import Pixels


def decode(image: common_pb2.Image) -> tuple[Pixels, Pixels | None]:
    """The picture cut to its box, with any mask as its alpha; and its background, cut alike."""
    given = image.box
    box = (given.x, given.y, given.width, given.height) if image.HasField("box") else None
    if image.HasField("file"):
        pixels, region = images.decode_file(image.file, box)
    elif image.HasField("pixels"):
        raw = image.pixels
        channels = raw.channels if raw.HasField("channels") else 3
        pixels, region = images.decode_pixels(raw.data, raw.width, raw.height, channels, box)
    else:
        raise BadInput(
            "NO_IMAGE", 'it has neither a file nor pixels; embeddings need the encoder "given"'
        )

    def companion(name: str) -> Pixels:
        with about(f"its {name}"):
            other = images.decode_part(getattr(image, name), region)
        (height, width), (tall, wide) = pixels.shape[:2], other.shape[:2]
        if abs(np.log(width * tall / (height * wide))) > 0.02 + 2 / min(height, width, tall, wide):
            raise BadInput("BAD_PIXELS", f"its {name} has other proportions than it has")
        return cv2.resize(other, (width, height), interpolation=cv2.INTER_AREA)

    if image.mask:
        mask = companion("mask")
        # A mask may be saved as 0 and 1, in a colour, or as transparency.
        level = mask[..., 3] if mask[..., 3:].min(initial=255) < 128 else mask[..., :3].max(axis=2)
        pixels = np.dstack([pixels[..., :3], np.uint8(255) * (level > level.max() / 2)])
    return pixels, companion("background")[..., :3] if image.background else None
