"""Calls to other services, with the caller's deadline and cancellation passed on."""

import contextvars
import functools
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, Self, TypeVar

import grpc

from ostend import wire
from ostend_services.errors import Refusal, Unavailable
from ostend_services.runtime import calls
from ostend_services.runtime.handlers import STATUS_CODES, Method
from ostend_services.runtime.settings import Settings

Request = TypeVar("Request")
Response = TypeVar("Response")
Stub = TypeVar("Stub")

_REFUSALS = {code: kind for kind, code in STATUS_CODES.items()}
_BUSY_WAITS = (0.02, 0.1, 0.3, 1, 2, 4)
"""Seconds. A long job sends many calls, and must not fail for one that came at a bad moment."""


class Peer(Generic[Stub]):
    """Another service. One in this process takes the same messages, with no socket in between."""

    def __init__(self, name: str, settings: Settings, stub: Callable[[Any], Stub]) -> None:
        self._name, self._settings, self._stub = name, settings, stub
        self._address = settings.peers.get(name)

    def require(self) -> Self:
        if not self._address and self._name not in self._settings.neighbours:
            name = self._name
            raise Unavailable(
                "NO_PEER", f"the {name} service is needed: serve it too, or give --{name} ADDRESS"
            )
        return self

    @functools.cached_property
    def stub(self) -> Stub:
        """It connects on its first call, so services may start in any order."""
        if self.require()._address:
            return self._stub(wire.connect(self._settings.peers[self._name], self._settings.tls))
        return self._stub(_NextDoor(self._settings.neighbours[self._name].methods))

    def call(
        self, method: "grpc.UnaryUnaryMultiCallable[Request, Response]", request: Request
    ) -> Response:
        """Make a call. The other service's refusal is raised as this one's own."""
        call, waits = calls.current.get(), iter(_BUSY_WAITS)
        if not self._address:
            call.check()
            return method(request)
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
        """A two-way stream. `requests` may be read on another thread, as part of this call."""
        if not self._address:
            replies: Iterator[Any] = method.converse(requests)
            return replies
        call, within = calls.current.get(), calls.within(contextvars.copy_context(), requests)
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


class _NextDoor:
    """Stands in for a channel, and gives a stub the methods themselves."""

    def __init__(self, methods: Mapping[str, Method]) -> None:
        self._methods = methods

    def unary_unary(self, path: str, **_: object) -> Method:
        return self._methods[path.rpartition("/")[2]]

    unary_stream = stream_stream = unary_unary
