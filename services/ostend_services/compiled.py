"""The one way that Ostend compiles a loop: cached on disk, and releasing the GIL."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def reordered(function: Function) -> Function:
    """As `compiled`, but free to add up in any order, without which a sum is not vectorised."""
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath={"reassoc"})(function))


@functools.cache
def _announce() -> None:
    if sys.stderr.isatty():  # The escape clears a progress bar from the line.
        print("\r\x1b[KCompiling for this processor; later runs start faster.", file=sys.stderr)


class _Announcer(event.Listener):
    def on_start(self, _: object) -> None:
        _announce()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
