"""The one way that Ostend compiles a loop: cached on disk, and releasing the GIL."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.runtime.nrt import rtsys

from ostend_services.runtime import logs

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: object) -> Function:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)  # type: ignore[call-overload]
    dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, dispatcher)


def reordered(function: Function) -> Function:
    """As `compiled`, but free to add up in any order, without which a sum is not vectorised."""
    return compiled(function, fastmath={"reassoc"})


class _Cache(caching.FunctionCache):
    """numba's own loads the whole compiler, and scipy, before it looks: half a second and 70 MB.

    Compiled code needs only the allocator. This leans on numba's insides, so its version is held.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)  # type: ignore[no-untyped-call]


@functools.cache
def _announce() -> None:
    logs.tell("Compiling for this processor; later runs start faster.")


class _Announcer(event.Listener):
    def on_start(self, _: object) -> None:
        _announce()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
