"""A channel to the services, and gRPC's failures as the SDK's errors."""

import contextlib
import os
import threading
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
        self._local = server if isinstance(server, LocalServer) else None
        self._address = server.address if isinstance(server, LocalServer) else server
        self._timeout, self._process = timeout, os.getpid()
        self._stubs: dict[Any, Any] = {}
        self._lock = threading.Lock()
        if self._local:
            self._local.wait_until_ready()
        self._channel = wire.connect(self._address, tls or Tls.from_environment())

    def close(self) -> None:
        if os.getpid() == self._process:
            self._channel.close()
        if self._local:
            self._local.close()

    def stub(self, kind: Callable[[grpc.Channel], Any]) -> Any:
        if os.getpid() != self._process:  # gRPC would hang.
            raise OstendError("FORKED", "a client cannot be used after a fork; make a new one")
        with self._lock:
            if kind not in self._stubs:
                self._stubs[kind] = kind(self._channel)
            return self._stubs[kind]

    def call(self, method: Any, request: Any) -> Any:
        with self._translated():
            return method(request, timeout=self._timeout, metadata=self._metadata)

    def stream(self, method: Any, request: Any) -> Iterator[Any]:
        """The replies to one request. Leaving early cancels the call."""
        call = method(request, timeout=self._timeout, metadata=self._metadata)
        try:
            with self._translated():
                yield from call
        finally:
            call.cancel()

    def converse(self, method: Any, requests: Iterable[Any]) -> Iterator[Any]:
        with self._translated():
            yield from wire.converse(method, requests, self._timeout, self._metadata)

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self._explained(error) from None

    def _explained(self, error: grpc.RpcError) -> OstendError:
        code, reason = error.code(), wire.reason_of(error)
        if reason:
            kind = ServerError if reason == "BUSY" else _KINDS.get(code, ServerError)
            return kind(reason, error.details() or reason)
        server = "the local server" if self._local else f"the server at {self._address}"
        if code == grpc.StatusCode.UNAVAILABLE:
            advice = (
                ""
                if self._local
                else "; check the address and its TLS, and that `ostend serve` is running"
            )
            return ServerError("UNREACHABLE", f"{server} cannot be reached{advice}")
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return ServerError("NOT_SERVED", f"{server} does not run the service for this call")
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return InputError("TOO_LARGE", f"a message is over {wire.MAX_MESSAGE_BYTES >> 20} MiB")
        return ServerError(code.name, f"the call to {server} ended with {code.name}")
