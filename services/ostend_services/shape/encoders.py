"""The encoders by name, each from a request's image to a view."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ostend.v1 import common_pb2
from ostend_services.errors import BadInput
from ostend_services.media.images import Pixels
from ostend_services.runtime import messages, pictures
from ostend_services.shape import encoder, figure, paper
from ostend_services.shape.encoder import View
from ostend_services.shape.figure import Figure

MAX_DIMENSIONS = 8192
_DINOV2_SAME_KIND = 0.42


@dataclass(frozen=True)
class Seen:
    view: View
    pixels: Pixels | None = None
    """What would give the same view again, by itself."""
    figure: Figure | None = None


@dataclass(frozen=True)
class Encoder:
    model_id: str
    same_kind_distance: float | None
    of_pixels: Callable[[Pixels, Pixels | None], Seen] | None
    stepwise: bool = False
    """Whether its work is many small steps of Python."""

    def see(self, image: common_pb2.Image) -> Seen:
        if self.of_pixels:
            return self.of_pixels(*pictures.decode(image))
        if not image.HasField("embedding"):
            raise BadInput("NO_IMAGE", 'the encoder "given" takes only embeddings')
        vector = messages.floats(image.embedding, "the embedding", 1, most=1e12)
        messages.check_range(len(vector), 1, MAX_DIMENSIONS, "the embedding's length")
        if not (length := np.linalg.norm(vector)):
            raise BadInput("NO_OBJECT", "the embedding is all zeros")
        return Seen(View(vector / length, np.ones(1, np.float32)))


def named(name: str, home: Path) -> Encoder:
    if name in ("", "outline"):
        return Encoder(
            encoder.MODEL_ID, encoder.SAME_KIND_DISTANCE, _outlined(encoder.encode), True
        )
    if name == "paper":
        return Encoder(paper.MODEL_ID, None, _outlined(paper.encode), True)
    if name == "dinov2":
        return _dinov2(home)
    if name == "given":
        return Encoder("given", None, None)
    message = f"there is no encoder {name!r}, only outline, paper, dinov2 and given"
    raise BadInput("NO_ENCODER", message)


def _outlined(encode: Callable[[Figure], View]) -> Callable[[Pixels, Pixels | None], Seen]:
    def see(pixels: Pixels, background: Pixels | None) -> Seen:
        found = figure.find_object(pixels, background)
        kept = pixels if background is None else np.dstack([pixels[..., :3], found.mask])
        return Seen(encode(found), kept, found)

    return see


@functools.cache
def _dinov2(home: Path) -> Encoder:
    from ostend_services.shape.dinov2 import Dinov2  # ONNX Runtime is slow to import, and large.

    model = Dinov2(home)

    def see(pixels: Pixels, background: Pixels | None) -> Seen:
        if background is not None or pixels[..., 3:].min(initial=255) < 128:
            pixels = figure.cut_out(figure.find_object(pixels, background))
        return Seen(model.encode(pixels), pixels)

    return Encoder(model.model_id, _DINOV2_SAME_KIND, see)
