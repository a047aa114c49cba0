"""Paths, bytes, open files and arrays as messages."""

import contextlib
import io
import itertools
import os
import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np

from ostend import wire
from ostend.errors import InputError
from ostend.v1 import common_pb2

MAX_FILE_BYTES = wire.MAX_MESSAGE_BYTES - (1 << 20)
_VIDEO = re.compile(r".*\.(mp4|m4v|mov|mkv|webm|avi|3gp|mpe?g|m?ts)", re.I | re.S)
_BATCH_IMAGES, _BATCH_BYTES = 64, 16 << 20


@dataclass(frozen=True, eq=False)
class Pcm:
    """Samples as (time) or (time, channel): 16-bit integers, or floats with full scale at 1."""

    samples: np.ndarray
    sample_rate_hz: int


File: TypeAlias = str | os.PathLike[str] | bytes | BinaryIO
Audio: TypeAlias = File | Pcm


@dataclass(frozen=True, eq=False)
class Photo:
    """A picture, with help in finding the object in it."""

    image: "Image"
    box: tuple[float, float, float, float] | None = None
    """x, y, width and height, in pixels of the upright picture."""
    mask: File | None = None
    """An image file that is light on the object."""
    background: File | None = None
    """An image file of the same scene without it."""


Image: TypeAlias = File | np.ndarray | Photo
"""An array is 8-bit (height, width) grey, or (height, width, 3 or 4) RGB or RGBA. One of floats
along a single axis is an embedding of your own."""


def source_of(item: object) -> str:
    """A path as valid Unicode, for replies and errors to quote. Other inputs have none."""
    item = item.image if isinstance(item, Photo) else item
    if not isinstance(item, str | os.PathLike):
        return ""
    return os.fsencode(item).decode(errors="replace")


def identity(item: object) -> Hashable:
    if isinstance(item, Photo):
        return (*map(identity, (item.image, item.mask, item.background)), repr(item.box))
    if isinstance(item, os.PathLike):
        return str(os.fspath(item))
    return item if isinstance(item, str | bytes) else id(item)


def text(name: str) -> str:
    try:
        name.encode()
    except UnicodeEncodeError:
        raise InputError("BAD_NAME", f"the name {name!r} is not valid text") from None
    return name


def is_video(item: object) -> bool:
    return bool(_VIDEO.fullmatch(source_of(item)))


def check_times(*times: float | None) -> None:
    if not all(time is None or 0 <= time < 1e9 for time in times):
        raise InputError("BAD_SPAN", "a start and an end are seconds from 0 up")


@contextlib.contextmanager
def opened(file: File) -> Iterator[BinaryIO]:
    if isinstance(file, np.ndarray):
        raise InputError("BAD_PCM", "samples need their rate: give Pcm(samples, sample_rate_hz)")
    try:
        if isinstance(file, str | os.PathLike):
            with Path(file).open("rb") as stream:
                yield stream
        else:
            yield io.BytesIO(file) if isinstance(file, bytes) else file
    except OSError as error:
        reason = "NO_FILE" if isinstance(error, FileNotFoundError) else "UNREADABLE"
        name = source_of(file) or "the file"
        raise InputError(reason, f"{name}: {(error.strerror or str(error)).lower()}") from None


def read(file: File) -> bytes:
    with opened(file) as stream:
        # Reading in pieces keeps a small file from costing a buffer of the largest size.
        pieces, size = [], 0
        while piece := stream.read(1 << 20):
            pieces.append(piece)
            size += len(piece)
            if size > MAX_FILE_BYTES:
                name = source_of(file) or "the file"
                raise InputError("TOO_LARGE", f"{name}: it is over {MAX_FILE_BYTES >> 20} MiB")
    return b"".join(pieces)


def audio_message(audio: Audio) -> common_pb2.Audio:
    if isinstance(audio, Pcm):
        return common_pb2.Audio(pcm=pcm_message(audio))
    return common_pb2.Audio(file=read(audio))


def pcm_message(pcm: Pcm) -> common_pb2.Pcm:
    samples = np.asarray(pcm.samples)
    whole = samples.dtype.kind == "i" and samples.dtype.itemsize == 2
    if samples.ndim not in (1, 2) or not (whole or samples.dtype.kind == "f"):
        raise InputError("BAD_PCM", "samples must be int16 or floats, as (time) or (time, channel)")
    layout = common_pb2.PcmFormat(
        sample_type=common_pb2.SAMPLE_TYPE_INT16 if whole else common_pb2.SAMPLE_TYPE_FLOAT32,
        sample_rate_hz=int(pcm.sample_rate_hz),
        channels=samples.shape[1] if samples.ndim == 2 else 1,
    )
    return common_pb2.Pcm(data=samples.astype("<i2" if whole else "<f4").tobytes(), format=layout)


def live(chunks: Iterable[Pcm]) -> tuple[common_pb2.PcmFormat, Iterator[bytes]]:
    """A stream's layout, which its first chunk gives, and its bytes."""
    messages = map(pcm_message, chunks)
    first = next(messages, common_pb2.Pcm())

    def pieces() -> Iterator[bytes]:
        for message in itertools.chain([first], messages):
            if message.format != first.format:
                raise InputError("BAD_PCM", "a stream's rate, type and channels must not change")
            yield message.data

    return first.format, pieces()


def image_message(image: Image) -> common_pb2.Image:
    if isinstance(image, Photo):
        message = image_message(image.image)
        message.mask, message.background = (
            b"" if f is None else read(f) for f in (image.mask, image.background)
        )
        if image.box is not None:
            message.box.x, message.box.y, message.box.width, message.box.height = image.box
        return message
    if not isinstance(image, np.ndarray):
        return common_pb2.Image(file=read(image))
    if image.ndim == 1 and image.dtype.kind == "f":
        return common_pb2.Image(embedding=wire.pack(image))
    if image.dtype != np.uint8 or image.ndim not in (2, 3):
        raise InputError("BAD_PIXELS", "pixels must be uint8, as (height, width[, channel])")
    height, width, channels = np.atleast_3d(image).shape
    pixels = common_pb2.Pixels(data=image.tobytes(), width=width, height=height, channels=channels)
    return common_pb2.Image(pixels=pixels)


def image_batches(images: Iterable[Image]) -> Iterator[list[common_pb2.Image | InputError]]:
    """Runs of images that suit one call, with an error in the place of each unreadable one."""
    batch: list[common_pb2.Image | InputError] = []
    size = 0
    for image in images:
        try:
            message = image_message(image)
        except InputError as error:
            batch.append(error)
            continue
        if batch and (len(batch) >= _BATCH_IMAGES or size + message.ByteSize() > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += message.ByteSize()
    if batch:
        yield batch
