"""Imports without the garbage collector, which takes a fifth of a short command's time."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """What exists at its end is never looked at again, not even when the process exits."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
