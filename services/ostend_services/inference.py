"""The one way that Ostend runs an ONNX model."""

import contextlib
from collections.abc import Iterator

import numpy as np
import onnxruntime

from ostend_services.errors import Conflict, Refusal


def session_of(model: bytes, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Calls run side by side on their own threads, so the runtime needs none to spin.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every length of input.
    options.log_severity_level = 3
    with checking(name):
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


@contextlib.contextmanager
def checking(name: str) -> Iterator[None]:
    """For loading a model and trying it out. Whatever goes wrong then is its file's fault."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # ONNX Runtime's errors, for one, share no narrower base.
        raise Conflict("BAD_MODEL", f"{name} is damaged: {error}") from error


def expect(array: np.ndarray, *shape: int | None) -> np.ndarray:
    """Finite numbers in that shape, where None is any length but 0."""
    sizes = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or not all(n == (wanted or n or -1) for n, wanted in sizes):
        raise ValueError(f"an array has the shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError("its numbers are not all finite")
    return array
