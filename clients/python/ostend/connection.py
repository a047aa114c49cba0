"""A channel to the services, and gRPC's failures as the SDK's errors."""

import contextlib
import contextvars
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import grpc

from ostend import wire
from ostend.errors import InputError, NotFoundError, OstendError, ServerError
from ostend.local import LocalServer
from ostend.reaching import Tls

_KINDS = {
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: InputError,
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.FAILED_PRECONDITION: OstendError,
    grpc.StatusCode.UNAUTHENTICATED: OstendError,
    grpc.StatusCode.PERMISSION_DENIED: OstendError,
}


class Calls:
    """The calls that one piece of work makes, so that another thread can end them."""

    def __init__(self) -> None:
        self.cancelled = False
        self._made: weakref.WeakSet[Any] = weakref.WeakSet()
        self._lock = threading.Lock()

    def add(self, call: Any) -> None:
        with self._lock:
            self._made.add(call)
        if self.cancelled:
            call.cancel()

    def cancel(self) -> None:
        self.cancelled = True
        with self._lock:
            for call in self._made:
                call.cancel()


calls: contextvars.ContextVar[Calls | None] = contextvars.ContextVar("calls", default=None)


def _watched(call: Any) -> Any:
    if watch := calls.get():
        watch.add(call)
    return call


class Connection:
    def __init__(
        self,
        server: str | LocalServer | None,
        home: Path | None,
        timeout: float | None,
        token: str | None,
        tls: Tls | None,
    ) -> None:
        token = (token or os.environ.get("OSTEND_TOKEN", "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise OstendError("BAD_TOKEN", "a token is printable ASCII")
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        server = server or os.environ.get("OSTEND_SERVER") or LocalServer(home)
        self.local = server if isinstance(server, LocalServer) else None
        self._address = server.address if isinstance(server, LocalServer) else server
        self._timeout, self._process = timeout, os.getpid()
        self._closed = False
        self._stubs: dict[Any, Any] = {}
        self._lock = threading.Lock()
        if self.local:
            self.local.wait_until_ready()
        self._channel = wire.connect(self._address, tls or Tls.from_environment())

    def to(self, server: LocalServer) -> "Connection":
        return Connection(server, None, self._timeout, None, None)

    def close(self) -> None:
        self._closed = True
        if os.getpid() == self._process:
            self._channel.close()
        if self.local:
            self.local.close()

    def stub(self, kind: Callable[[grpc.Channel], Any]) -> Any:
        if os.getpid() != self._process:  # gRPC would hang.
            raise OstendError("FORKED", "a client cannot be used after a fork; make a new one")
        with self._lock:
            if kind not in self._stubs:
                self._stubs[kind] = kind(self._channel)
            return self._stubs[kind]

    def call(self, method: Any, request: Any) -> Any:
        with self._translated():
            if calls.get():
                call = method.future(request, timeout=self._timeout, metadata=self._metadata)
                return _watched(call).result()
            return method(request, timeout=self._timeout, metadata=self._metadata)

    def stream(self, method: Any, request: Any) -> Iterator[Any]:
        """The replies to one request. Leaving early cancels the call."""
        call = _watched(method(request, timeout=self._timeout, metadata=self._metadata))
        try:
            with self._translated():
                yield from call
        finally:
            call.cancel()

    def converse(self, method: Any, requests: Iterable[Any]) -> Iterator[Any]:
        def begin(*given: Any, **named: Any) -> Any:
            return _watched(method(*given, **named))

        with self._translated():
            yield from wire.converse(begin, requests, self._timeout, self._metadata)

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self._explained(error) from None

    def _explained(self, error: grpc.RpcError) -> OstendError:
        code, reason, watch = error.code(), wire.reason_of(error), calls.get()
        if self._closed or (watch and watch.cancelled):
            return OstendError("CANCELLED", "the call was cancelled")
        if reason:
            kind = ServerError if reason == "BUSY" else _KINDS.get(code, ServerError)
            return kind(reason, error.details() or reason)
        server = "the local server" if self.local else f"the server at {self._address}"
        if code == grpc.StatusCode.UNAVAILABLE:
            advice = (
                ""
                if self.local
                else "; check the address and its TLS, and that `ostend serve` is running"
            )
            return ServerError("UNREACHABLE", f"{server} cannot be reached{advice}")
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return ServerError("NOT_SERVED", f"{server} does not run the service for this call")
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return InputError("TOO_LARGE", f"a message is over {wire.MAX_MESSAGE_BYTES >> 20} MiB")
        return ServerError(code.name, f"the call to {server} ended with {code.name}")
