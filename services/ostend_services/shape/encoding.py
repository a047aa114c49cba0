"""A request's picture or video as its result. Helper processes load this, and not the servicer."""

from pathlib import Path

import cv2
import numpy as np

from ostend import wire
from ostend.v1 import common_pb2
from ostend.v1 import shape_pb2 as pb
from ostend_services.errors import BadInput
from ostend_services.media import images
from ostend_services.shape import encoders, figure, outline
from ostend_services.shape.encoder import View

_VIEWS_A_VIDEO = 15

cv2.setNumThreads(0)  # Images are spread over the cores already.


def encoded(
    image: common_pb2.Image, name: str, home: Path, reduced: bool, mask: bool
) -> pb.EncodedImage:
    encoder = encoders.named(name, home)
    seen = encoder.see(image)
    reply = pb.EncodedImage(features=features(encoder, [seen.view]))
    if reduced and seen.pixels is not None:
        reply.reduced = images.encode(seen.pixels)
    if seen.figure:
        reply.quality = figure.quality(seen.figure)
    if seen.figure and mask:
        z = outline.trace(seen.figure.mask)
        reply.mask = images.encode(seen.figure.mask)
        reply.outline.CopyFrom(wire.pack(np.column_stack([z.real, z.imag])))
    return reply


def filmed(encoder: encoders.Encoder, data: bytes) -> list[View]:
    from ostend_services.media import video  # PyAV is slow to import.

    views, problem = [], BadInput("NO_IMAGE", 'the encoder "given" takes only embeddings')
    for pixels in video.spread(data, _VIEWS_A_VIDEO, images.SIDE):
        try:
            views += [encoder.of_pixels(pixels, None).view] if encoder.of_pixels else []
        except BadInput as error:
            problem = error
    if not views:
        raise problem
    return views


def features(encoder: encoders.Encoder, views: list[View]) -> pb.ViewFeatures:
    if len({len(view.shape) for view in views}) > 1:
        raise BadInput("BAD_TENSOR", "the embeddings differ in their number of dimensions")
    return pb.ViewFeatures(
        model_id=encoder.model_id,
        shape=wire.pack([view.shape for view in views], "<f2"),
        colour=wire.pack([view.colour for view in views], "<f2"),
    )
