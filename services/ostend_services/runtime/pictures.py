"""Image messages to pixels."""

from ostend.v1 import common_pb2
from ostend_services.errors import BadInput
from ostend_services.media import images


def decode(image: common_pb2.Image) -> images.Pixels:
    if image.HasField("file"):
        return images.decode_file(image.file)
    if image.HasField("pixels"):
        raw = image.pixels
        channels = raw.channels if raw.HasField("channels") else 3
        return images.decode_pixels(raw.data, raw.width, raw.height, channels)
    raise BadInput("NO_IMAGE", "the image has neither a file nor pixels")
