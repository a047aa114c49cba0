"""Checks on the parts of a request that several services take."""

import hashlib
import operator
import unicodedata
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import DecodeError, Message
from numpy.typing import NDArray

from ostend import wire
from ostend.v1 import common_pb2
from ostend_services.errors import BadInput, Conflict, OverLimit
from ostend_services.runtime import calls

Kept = TypeVar("Kept", bound=Message)

MAX_NAME, MAX_SOURCE = 100, 4096
_END_SLACK_SECONDS = 0.25
_JOINED_BYTES = 64 << 10


def floats(tensor: common_pb2.Tensor, name: str, axes: int, most: float = 1) -> NDArray[np.float32]:
    """A tensor of features or probabilities."""
    return as_sent(tensor, name, axes, most).astype(np.float32)


def as_sent(tensor: common_pb2.Tensor, name: str, axes: int, most: float = 1) -> NDArray[Any]:
    """`floats`, in their own precision. Their bits are compared, as numpy is slow with halves."""
    array = _array(tensor, name, axes, "f")
    # The greatest as unsigned is the most negative, and the greatest as signed the most positive.
    ends = (array.view(f"<{kind}{array.itemsize}").max(initial=0) for kind in "ui")
    if not all(abs(float(end.view(array.dtype))) <= 1.01 * most for end in ends):
        raise BadInput("BAD_TENSOR", f"{name} holds values that are NaN or beyond ±{most:g}")
    return array


def indices(tensor: common_pb2.Tensor, name: str, axes: int, count: int) -> NDArray[np.int32]:
    array = _array(tensor, name, axes, "i")
    check_indices(array, name, count)
    return array


def check_indices(values: Any, name: str, count: int) -> None:
    array = np.asarray(values)
    if array.size and not 0 <= array.min() <= array.max() < count:
        raise bad_index(name, count)


def bad_index(name: str, count: int) -> BadInput:
    return BadInput("BAD_INDEX", f"{name} must point among the {count} items that were sent")


def check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise OverLimit("TOO_MANY", f"{count:,} {what} are over the limit of {limit:,}")


def check_range(value: float, least: float, most: float, name: str) -> None:
    if not least <= value <= most:
        raise BadInput("OUT_OF_RANGE", f"{name} is {value:g}, and must be {least:g} to {most:g}")


def name(text: str, what: str) -> str:
    """The name in one Unicode form, so that it is the same however it was typed."""
    text = unicodedata.normalize("NFC", text.strip())
    controls = any(unicodedata.category(c) in ("Cc", "Zl", "Zp") for c in text[:MAX_NAME])
    if controls or not 1 <= len(text) <= MAX_NAME:
        raise BadInput("BAD_NAME", f"{what} must be 1 to {MAX_NAME} printable characters")
    return text


def source(text: str) -> str:
    if len(text) > MAX_SOURCE or "\0" in text:
        raise BadInput("BAD_NAME", f"a source must be text of up to {MAX_SOURCE} characters")
    return text


def span(start: float, end: float, length: float) -> tuple[float, float]:
    """An end may overshoot a little, as tools round times and differ on a codec's padding."""
    if not 0 <= start < min(end, length) or end > length + _END_SLACK_SECONDS:
        message = f"{start:g} to {end:g} s is no stretch of this recording of {length:g} s"
        raise BadInput("BAD_SPAN", message)
    return start, min(end, length)


def first(requests: Iterator[Any], field: str) -> Any:
    """The field that a stream must open with."""
    request = next(requests, None)
    if request is None or not request.HasField(field):
        raise BadInput(f"NO_{field.upper()}", f"the stream must start with its {field}")
    return getattr(request, field)


def stored(kind: type[Kept], data: bytes, *tensors: str) -> Kept:
    """A message from a database, with these tensors whole."""
    try:
        message = kind.FromString(data)
        for path in tensors:
            if not wire.unpack(operator.attrgetter(path)(message)).ndim:
                raise ValueError(f"{path} has no shape")
    except (DecodeError, ValueError) as error:
        text = "what the database holds is damaged; restore a backup, or delete the lexicon"
        raise Conflict("DAMAGED", text) from error
    return message


def check_one_model(model_ids: set[str]) -> None:
    if len(model_ids) > 1:
        names = " and ".join(sorted(map(repr, model_ids))[:3])
        raise Conflict("MODEL_MISMATCH", f"features of different models cannot be mixed: {names}")


def digest_of(features: common_pb2.SpeechFeatures) -> bytes:
    parts = (features.model_id.encode(), features.embeddings.data, features.speech.data)
    return hashlib.sha256(b"".join(parts)).digest()


def _array(tensor: common_pb2.Tensor, name: str, axes: int, kind: str) -> NDArray[Any]:
    try:
        array = wire.unpack(tensor)
    except ValueError as error:
        raise BadInput("BAD_TENSOR", f"{name} is malformed: {error}") from error
    if array.ndim != axes or array.dtype.kind != kind or 0 in array.shape[1:]:
        numbers = "floats" if kind == "f" else "integers"
        raise BadInput("BAD_TENSOR", f"{name} must be {numbers} along {axes} axes")
    return array


def audio_chunks(requests: Iterator[Any]) -> Iterator[bytes]:
    """The audio of a stream's messages after its config.

    Pieces that have queued up are joined, so a server that has fallen behind does less for each.
    """
    joined = bytearray()
    for request in requests:
        if request.HasField("config"):
            raise BadInput("SECOND_CONFIG", "only a stream's first message may be a config")
        joined += request.audio
        if len(joined) >= _JOINED_BYTES or not (request.audio and calls.backlog()):
            yield bytes(joined)
            joined.clear()
    if joined:
        yield bytes(joined)
