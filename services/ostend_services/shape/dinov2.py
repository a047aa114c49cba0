"""DINOv2-small, for objects that have no outline to be found."""

import hashlib
from pathlib import Path

import cv2
import numpy as np

from ostend_services.errors import BadInput, Conflict
from ostend_services.inference import checking, expect, session_of
from ostend_services.media.images import Pixels
from ostend_services.shape.encoder import View, colour_counts, root

SIDE = 140
_MEAN, _SPREAD = np.array([[124, 116, 104], [58, 57, 57]], np.float32)
_PLACES = np.linspace(-1, 1, 28)
_CENTRAL = np.exp(-4 * (_PLACES**2 + _PLACES[:, None] ** 2))


def file_in(home: Path) -> Path:
    return home / "encoders" / "dinov2.onnx"


class Dinov2:
    def __init__(self, home: Path) -> None:
        try:
            model = file_in(home).read_bytes()
        except OSError as error:
            message = (
                "the dinov2 encoder is not installed; run `ostend encoder` where the server is"
            )
            raise Conflict("NO_ENCODER", message) from error
        self.model_id = f"dinov2-{hashlib.sha256(model).hexdigest()[:12]}"
        self._session = session_of(model, "the dinov2 encoder")
        with checking("the dinov2 encoder"):
            blank = np.zeros((1, 3, SIDE, SIDE), np.float32)
            expect(self._session.run(None, {"pixels": blank})[0], 1, None)

    def encode(self, image: Pixels) -> View:
        """The object should fill the picture, which a box sees to."""
        small = cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
        cover = small[..., 3:] / 255 if small.shape[2] == 4 else 1
        pixels = (small[..., :3] - _MEAN) / _SPREAD * cover
        if pixels.std(axis=(0, 1)).max() < 0.04:
            raise BadInput("NO_OBJECT", "no object was found in the image, which is blank")
        (shape,) = self._session.run(None, {"pixels": pixels.transpose(2, 0, 1)[None]})[0]
        colours = small[2::5, 2::5, :3].reshape(-1, 3)
        return View(shape / np.linalg.norm(shape), root(colour_counts(colours, _CENTRAL)))
