"""Wraps every method of a service with admission, statuses, metrics and a log line."""

import contextlib
import contextvars
import functools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from ostend import wire
from ostend_services import errors
from ostend_services.runtime import calls, logs, metrics, yielding
from ostend_services.runtime.access import Tokens
from ostend_services.runtime.cpu import cores
from ostend_services.runtime.crowding import Forecast
from ostend_services.runtime.inbox import Inbox

MAX_STREAMS = 256
MAX_SINGLE_CALLS = 32 + 8 * cores()
"""Under way in one service. The server keeps threads beyond these for health."""
STATUS_CODES: dict[type[errors.Refusal], grpc.StatusCode] = {
    errors.BadInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.OverLimit: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.Conflict: grpc.StatusCode.FAILED_PRECONDITION,
    errors.Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    errors.Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.TimedOut: grpc.StatusCode.DEADLINE_EXCEEDED,
}
_KINDS: dict[tuple[bool, bool], tuple[str, Callable[..., Any]]] = {
    (False, False): ("unary", grpc.unary_unary_rpc_method_handler),
    (False, True): ("server_stream", grpc.unary_stream_rpc_method_handler),
    (True, True): ("bidi_stream", grpc.stream_stream_rpc_method_handler),
}


class Service:
    """Admits the calls to one service, and knows which are under way."""

    def __init__(
        self,
        contract: ServiceDescriptor,
        servicer: Callable[[], object],
        tokens: Tokens,
        idle_seconds: float,
    ) -> None:
        self.servicer, self.tokens, self.idle_seconds = servicer, tokens, idle_seconds
        self._calls: dict[bool, set[calls.Call]] = {False: set(), True: set()}
        self._lock = threading.Lock()
        self.methods = {method.name: Method(method, self) for method in contract.methods}
        self.handler = grpc.method_handlers_generic_handler(
            contract.full_name, {name: method.handler for name, method in self.methods.items()}
        )

    @contextlib.contextmanager
    def admitted(self, call: calls.Call, stream: bool) -> Iterator[None]:
        limit, kind = (MAX_STREAMS, "streams") if stream else (MAX_SINGLE_CALLS, "calls")
        with self._lock:
            if len(self._calls[stream]) >= limit:
                raise errors.OverLimit("BUSY", f"the service is at its limit of {limit} {kind}")
            self._calls[stream].add(call)
        try:
            yield
        finally:
            self._calls[stream].remove(call)

    def single_calls(self) -> int:
        return len(self._calls[False])

    def end_live_streams(self) -> None:
        for call in self._calls[True].copy():
            if call.inbox and call.offset is not None:
                message = "the server is stopping; open another stream, and go on from the offset"
                call.inbox.interrupt(errors.Unavailable("DRAINING", message))


class Method:
    def __init__(self, method: MethodDescriptor, service: Service) -> None:
        self._method, self._service = method, service
        self._writes = not wire.only_reads(method)
        self._request_type = message_factory.GetMessageClass(method.input_type)
        kind, make = _KINDS[method.client_streaming, method.server_streaming]
        self._labels = (kind, method.containing_service.full_name, method.name)
        self._started, self._received, self._sent = (
            series.labels(*self._labels)
            for series in (metrics.STARTED, metrics.RECEIVED, metrics.SENT)
        )
        self._seconds = metrics.SECONDS.labels(*self._labels)
        self._handled = functools.cache(self._counter)
        self._forecast = Forecast(service.single_calls)
        # Parsing is done here and not by gRPC, which answers INTERNAL to a malformed message.
        self.handler = make(self._stream if method.server_streaming else self._unary)

    def __call__(self, request: Any) -> Any:
        """Answer another service of this process, as part of a call that is already admitted."""
        with self._recorded(calls.current.get().inner()):
            self._received.inc()
            reply = self._body(request, None)
            self._sent.inc()
        return reply

    def converse(self, requests: Iterable[Any]) -> Iterator[Any]:
        """The same for a two-way stream, whose messages are then handed on by one thread."""
        call, outer, inner = (
            calls.current.get().inner(),
            contextvars.copy_context(),
            contextvars.copy_context(),
        )
        inner.run(calls.current.set, call)

        def received() -> Iterator[Any]:
            for request in calls.within(outer, requests):
                self._received.inc()
                yield request

        with self._recorded(call):
            for reply in calls.within(inner, self._body(received(), None)):
                self._sent.inc()
                yield reply

    @property
    def _body(self) -> Callable[..., Any]:
        return getattr(self._service.servicer(), self._method.name)  # type: ignore[no-any-return]

    def _unary(self, request: bytes, context: grpc.ServicerContext) -> bytes:
        with (
            self._serving(context),
            self._forecast.within(calls.current.get().timeout()),
            contextlib.nullcontext() if calls.current.get().background else yielding.urgent(),
        ):
            return self._serialise(self._body(self._parse(request), context))

    def _stream(self, request: Any, context: grpc.ServicerContext) -> Iterator[bytes]:
        with self._serving(context):
            if self._method.client_streaming:
                request = self._messages(request, context)
            else:
                request = self._parse(request)
            yield from map(self._serialise, self._body(request, context))

    def _messages(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[Any]:
        call = calls.current.get()
        call.inbox = Inbox(requests, context, self._service.idle_seconds)
        yield from map(self._parse, call.inbox)
        call.check()  # A cancelled stream just ends, as a finished one does.

    def _parse(self, data: bytes) -> Any:
        self._received.inc()
        try:
            return self._request_type.FromString(data)
        except DecodeError as error:
            name = self._method.input_type.name
            raise errors.BadInput("BAD_MESSAGE", f"the message is not a {name}") from error

    def _serialise(self, response: Any) -> bytes:
        self._sent.inc()
        return bytes(response.SerializeToString())

    @contextlib.contextmanager
    def _serving(self, context: grpc.ServicerContext) -> Iterator[None]:
        calls.current.set(call := calls.Call(context))
        try:
            with self._recorded(call):
                call.grant = self._service.tokens.grant(call.authorization)
                if call.grant.read_only and self._writes:
                    raise errors.Forbidden("NOT_ALLOWED", "this token may only read")
                with self._service.admitted(call, self._method.server_streaming):
                    yield
        except Exception as error:
            code, reason, message = _explain(error)
            if code == grpc.StatusCode.INTERNAL:
                logs.exception("failed", method=self._method.full_name)
            context.abort_with_status(_status(code, reason, message, call.offset))

    @contextlib.contextmanager
    def _recorded(self, call: calls.Call) -> Iterator[None]:
        began, code, reason = time.perf_counter(), grpc.StatusCode.CANCELLED, None
        self._started.inc()
        try:
            yield
            code = grpc.StatusCode.OK
        except Exception as error:
            code, reason, _ = _explain(error)
            raise
        finally:
            if call.offset is not None:
                metrics.LIVE_STREAMS.dec()
            if code == grpc.StatusCode.CANCELLED and call.timeout() == 0:
                code = grpc.StatusCode.DEADLINE_EXCEEDED
            seconds = time.perf_counter() - began
            self._handled(code).inc()
            self._seconds.observe(seconds)
            name, seconds = self._method.full_name, round(seconds, 4)
            logs.info(
                "call", method=name, code=code.name, reason=reason, seconds=seconds, request=call.id
            )

    def _counter(self, code: grpc.StatusCode) -> Any:
        label = "OK" if code == grpc.StatusCode.OK else code.name.title().replace("_", "")
        return metrics.HANDLED.labels(*self._labels, label.replace("Cancelled", "Canceled"))


def _explain(error: Exception) -> tuple[grpc.StatusCode, str, str]:
    if isinstance(error, errors.Refusal):
        return STATUS_CODES[type(error)], error.reason, error.message
    if isinstance(error, calls.Cancelled):
        return grpc.StatusCode.CANCELLED, "CANCELLED", "the call was cancelled"
    return grpc.StatusCode.INTERNAL, "INTERNAL", "the service failed; its log says why"


def _status(code: grpc.StatusCode, reason: str, message: str, offset: float | None) -> grpc.Status:
    # gRPC replaces a status of over 8 kB, and this one holds the message twice, once escaped.
    data = message.encode()
    if len(data) > 1200:
        message = (data[:600] + b"..." + data[-600:]).decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    info = error_details_pb2.ErrorInfo(reason=reason, domain=wire.ERROR_DOMAIN)
    if offset is not None:
        info.metadata["offset_seconds"] = f"{offset:.2f}"
    status.details.add().Pack(info)
    return rpc_status.to_status(status)
