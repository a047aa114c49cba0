"""Checks on the parts of a request that several services take."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ostend import wire
from ostend.v1 import common_pb2
from ostend_services.errors import BadInput, Conflict, OverLimit


def floats(tensor: common_pb2.Tensor, name: str, axes: int) -> NDArray[np.float32]:
    """A tensor of features or probabilities, none of which lies beyond 1."""
    array = _array(tensor, name, axes, "f").astype(np.float32)
    if not np.abs(array).max(initial=0) <= 1.01:
        raise BadInput("BAD_TENSOR", f"{name} holds values that are NaN or outside -1 to 1")
    return array


def indices(tensor: common_pb2.Tensor, name: str, axes: int, count: int) -> NDArray[np.int32]:
    array = _array(tensor, name, axes, "i")
    check_indices(array, name, count)
    return array


def check_indices(values: Any, name: str, count: int) -> None:
    if len(values) and not 0 <= np.min(values) <= np.max(values) < count:
        raise BadInput("BAD_INDEX", f"{name} must point among the {count} items that were sent")


def check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise OverLimit("TOO_MANY", f"{count:,} {what} are over the limit of {limit:,}")


def check_range(value: float, least: float, most: float, name: str) -> None:
    if not least <= value <= most:
        raise BadInput("OUT_OF_RANGE", f"{name} is {value:g}, and must be {least:g} to {most:g}")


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
