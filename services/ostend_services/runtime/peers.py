"""Calls to other services, with the caller's deadline and cancellation passed on."""

import contextvars
import functools
import random
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import grpc

from ostend import wire
from ostend_services.errors import Refusal, Unavailable
from ostend_services.runtime import calls
from ostend_services.runtime.handlers import STATUS_CODES
from ostend_services.runtime.settings import Settings

Request = TypeVar("Request")
Response = TypeVar("Response")
Stub = TypeVar("Stub")

_REFUSALS = {code: kind for kind, code in STATUS_CODES.items()}
_BUSY_WAITS = (0.02, 0.1, 0.3, 1, 2, 4)
"""Seconds. A long job sends many calls, and must not fail for one that came at a bad moment."""


class Peer:
    def __init__(self, name: str, settings: Settings) -> None:
        """Connects on the first call, so services may start in any order."""
        if name not in settings.peers:
            raise Unavailable(
                "NO_PEER", f"the {name} service is needed: serve it too, or give --{name} ADDRESS"
            )
        self._name, self._address = name, settings.peers[name]
        self.channel = wire.connect(self._address, settings.tls)

    def call(
        self, method: "grpc.UnaryUnaryMultiCallable[Request, Response]", request: Request
    ) -> Response:
        """Make a call. The other service's refusal is raised as this one's own."""
        call, waits = calls.current.get(), iter(_BUSY_WAITS)
        while True:
            try:
                return call.wait_for(
                    method.future(request, timeout=call.timeout(), metadata=call.metadata())
                )
            except grpc.RpcError as error:
                if wire.reason_of(error) != "BUSY" or not (wait := next(waits, 0)):
                    raise self._translated(error) from error
            time.sleep(wait * random.uniform(0.5, 1.5))

    def converse(self, method: Any, requests: Iterable[Any]) -> Iterator[Any]:
        """A two-way stream. `requests` is read on another thread, as part of this call."""
        context, source = contextvars.copy_context(), iter(requests)
        within = iter(lambda: context.run(next, source, None), None)
        call = calls.current.get()
        return self._translating(wire.converse(method, within, call.timeout(), call.metadata()))

    def _translating(self, replies: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from replies
        except grpc.RpcError as error:
            raise self._translated(error) from error

    def _translated(self, error: grpc.RpcError) -> Refusal:
        code, reason = error.code(), wire.reason_of(error)
        if reason and code in _REFUSALS:
            return _REFUSALS[code](reason, error.details() or "")
        if code == grpc.StatusCode.UNAVAILABLE:
            message = f"the {self._name} service at {self._address} cannot be reached"
            return Unavailable("PEER_UNREACHABLE", message)
        message = f"the {self._name} service at {self._address} failed with {code.name}"
        return _REFUSALS.get(code, Unavailable)("PEER_FAILED", message)


class Lazy(Generic[Stub]):
    """A service that only some calls need, so that a process may run without it."""

    def __init__(self, name: str, settings: Settings, stub: Callable[[grpc.Channel], Stub]) -> None:
        self._name, self._settings, self._stub = name, settings, stub

    @functools.cached_property
    def peer(self) -> Peer:
        return Peer(self._name, self._settings)

    @functools.cached_property
    def stub(self) -> Stub:
        return self._stub(self.peer.channel)
