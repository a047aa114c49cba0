"""Finds the face now and then, and follows its mouth from frame to frame."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ostend_services.media.images import Pixels
from ostend_services.media.video import Frame

WIDTH, HEIGHT = 48, 32
"""Of a crop, which is half as wide as the face."""

_FRAME_SIDE = 960
_SEARCH_SECONDS, _CLOSEST_SECONDS, _FARTHEST_SECONDS = 0.39, 0.015, 0.13
_FACE = 48
"""The size to which a face is reduced, to find it again."""
_PATCH, _PATCH_SHARE = 72, 0.75
"""The lower face is kept at this size, and with this share of the face's width."""
_MOUTH_BELOW = 0.3
"""From the face's centre, as a share of its width."""

Doubles = NDArray[np.float64]
Box = Doubles
"""Centre x, centre y, and width."""

_local = threading.local()


@dataclass(frozen=True)
class Mouths:
    seconds: Doubles
    """(frame), rising. Frames with no face are left out."""
    crops: Pixels
    """(frame, HEIGHT, WIDTH, RGB)."""

    def show(self, start: float, end: float) -> bool:
        """Whether there are frames all through this stretch."""
        wanted = np.linspace(start, end, 9)
        if not len(self.seconds):
            return False
        nearest = np.rint(self._place(wanted)).astype(int)
        return bool(np.abs(self.seconds[nearest] - wanted).max() <= _FARTHEST_SECONDS)

    def at(self, seconds: Doubles) -> NDArray[np.float32]:
        """The mouth at each time, blended from the frames on both sides of it."""
        place = self._place(seconds)
        before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
        share = (place - before).astype(np.float32)[:, None, None, None]
        return np.asarray(self.crops[before] * (1 - share) + self.crops[after] * share)

    def _place(self, seconds: Doubles) -> Doubles:
        return np.asarray(np.interp(seconds, self.seconds, np.arange(len(self.seconds))))


NO_MOUTHS = Mouths(np.zeros(0), np.zeros((0, HEIGHT, WIDTH, 3), np.uint8))


def track(frames: Iterable[Frame], wanted: Callable[[float], bool]) -> Mouths:
    """The mouth of the largest face, in the frames whose times are `wanted`."""
    seconds: list[float] = []
    boxes: list[Box] = []
    patches: list[Pixels] = []
    face, searched, last, doubtful = None, -np.inf, -np.inf, 0
    for frame in frames:
        if not wanted(frame.seconds) or frame.seconds < last + _CLOSEST_SECONDS:
            continue
        last, due = (
            frame.seconds,
            frame.seconds >= searched + _SEARCH_SECONDS / (1 + (face is None)),
        )
        if face is None and not due:
            continue
        image = frame.pixels(_FRAME_SIDE)
        if due:
            face, searched = find_face(image, face), frame.seconds
            if face is None and doubtful:  # It went at some time since it was last seen.
                del seconds[-doubtful:], boxes[-doubtful:], patches[-doubtful:]
            doubtful = 0
        if face is not None:
            doubtful += not due
            box = np.rint([face[0], face[1] + _MOUTH_BELOW * face[2], _PATCH_SHARE * face[2]])
            seconds.append(frame.seconds)
            boxes.append(box)
            patches.append(_cut(image, box, _PATCH))
    if not seconds:
        return NO_MOUTHS
    return Mouths(np.array(seconds), _centred(np.array(seconds), np.array(boxes), patches))


def find_face(image: Pixels, before: Box | None) -> Box | None:
    """Near where it was, which is quick, or else anywhere."""
    if before is not None:
        near = _cut(image, before * (1, 1, 1.75), round(1.75 * _FACE))
        if (found := _largest(near, 1.06, round(0.8 * _FACE))) is not None:
            centre = (len(near) / 2, len(near) / 2, 0)
            return np.asarray((found - centre) * before[2] / _FACE + before * (1, 1, 0))
    scale = min(1.0, 200 / min(image.shape[:2]))
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    for least in (len(small) // 4, 20):  # Most faces are large, and small ones take longer.
        if (found := _largest(small, 1.12, least)) is not None:
            return found / scale
    return None


def _largest(image: Pixels, step: float, least: int) -> Box | None:
    if not hasattr(_local, "cascade"):  # One cannot serve two threads.
        path = cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml"  # type: ignore[attr-defined]
        _local.cascade = cv2.CascadeClassifier(path)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX)  # The cascade passes over what is faint.
    faces = _local.cascade.detectMultiScale(grey, step, 2, minSize=(least, least))
    if not len(faces):
        return None
    x, y, width, height = max(faces, key=lambda face: face[2])
    return np.array([x + width / 2, y + height / 2, width])


def _cut(image: Pixels, box: Box, side: int) -> Pixels:
    size = max(1, round(box[2]))
    square = cv2.getRectSubPix(image, (size, size), (box[0] - 0.5, box[1] - 0.5))
    return cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA)


def redness(crops: np.ndarray) -> NDArray[np.float32]:
    """(R - G) / (R + G), which is higher on lips than on skin, whatever the light's strength."""
    red, green = (crops[..., n].astype(np.float32) for n in (0, 1))
    return np.asarray((red - green) / (red + green + 16))


def _centred(seconds: Doubles, boxes: Doubles, patches: list[Pixels]) -> Pixels:
    """A face's box jumps from one search to the next, so crops follow the lips, smoothly."""
    steps = (np.arange(_PATCH, dtype=np.float32) + 0.5) / _PATCH - 0.5
    prior = np.exp(-((steps / 0.3) ** 4)) * np.exp(-((steps[:, None] / 0.22) ** 4))
    offsets = np.empty((len(patches), 2))
    for n, patch in enumerate(patches):
        red = redness(patch)
        middle = red[_PATCH // 4 : -_PATCH // 4, _PATCH // 6 : -_PATCH // 6]
        lips = (red - middle.mean() - 0.5 * middle.std()).clip(0) * prior
        offsets[n] = np.array([lips.sum(axis=0), lips.sum(axis=1)]) @ steps / (lips.sum() + 0.05)
    centres = _smoothed(seconds, boxes[:, :2] + offsets * boxes[:, 2:], 0.12)
    widths = _smoothed(seconds, boxes[:, 2:], 0.8)[:, 0]
    crops = np.empty((len(patches), HEIGHT, WIDTH, 3), np.uint8)
    for crop, patch, box, centre, width in zip(crops, patches, boxes, centres, widths, strict=True):
        step = 0.5 / _PATCH_SHARE * width / box[2] * _PATCH / WIDTH
        middle = (centre - box[:2]) / box[2] * _PATCH + (_PATCH - 1) / 2
        x, y = middle - step * np.array([WIDTH - 1, HEIGHT - 1]) / 2
        source, flags = (
            np.array([[step, 0, x], [0, step, y]]),
            cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
        )
        cv2.warpAffine(patch, source, (WIDTH, HEIGHT), crop, flags, cv2.BORDER_REPLICATE)
    return crops


def _smoothed(seconds: Doubles, values: Doubles, spread: float) -> Doubles:
    firsts, lasts = (np.searchsorted(seconds, seconds + 2.5 * side * spread) for side in (-1, 1))
    smooth = np.empty_like(values)
    for n, near in enumerate(map(slice, firsts, lasts)):
        weights = np.exp(-0.5 * ((seconds[near] - seconds[n]) / spread) ** 2)
        smooth[n] = weights @ values[near] / weights.sum()
    return smooth
