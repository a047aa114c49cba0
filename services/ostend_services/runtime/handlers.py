"""Wraps every method of a service with admission, statuses, metrics and a log line."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from ostend import wire
from ostend_services import errors
from ostend_services.runtime import calls, logs, metrics
from ostend_services.runtime.access import Tokens

MAX_CALLS = 256
"""Calls and streams under way in one service. The server keeps threads beyond these for health."""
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


def handler_for(
    service: ServiceDescriptor, servicer: Callable[[], object], tokens: Tokens, idle_seconds: float
) -> grpc.GenericRpcHandler:
    slots = threading.Semaphore(MAX_CALLS)
    methods = {
        m.name: _Method(m, servicer, slots, tokens, idle_seconds).handler for m in service.methods
    }
    return grpc.method_handlers_generic_handler(service.full_name, methods)


class _Method:
    def __init__(
        self,
        method: MethodDescriptor,
        servicer: Callable[[], object],
        slots: threading.Semaphore,
        tokens: Tokens,
        idle_seconds: float,
    ) -> None:
        self._method, self._servicer, self._slots = method, servicer, slots
        self._tokens, self._idle_seconds = tokens, idle_seconds
        self._writes = not wire.only_reads(method)
        self._request_type = message_factory.GetMessageClass(method.input_type)
        kind, make = _KINDS[method.client_streaming, method.server_streaming]
        self._labels = (kind, method.containing_service.full_name, method.name)
        self._started, self._received, self._sent = (
            series.labels(*self._labels)
            for series in (metrics.STARTED, metrics.RECEIVED, metrics.SENT)
        )
        # Parsing is done here and not by gRPC, which answers INTERNAL to a malformed message.
        self.handler = make(self._stream if method.server_streaming else self._unary)

    def _unary(self, request: bytes, context: grpc.ServicerContext) -> bytes:
        with self._serving(context) as method:
            return self._serialise(method(self._parse(request), context))

    def _stream(self, request: Any, context: grpc.ServicerContext) -> Iterator[bytes]:
        with self._serving(context) as method:
            if self._method.client_streaming:
                request = map(self._parse, _until_idle(request, context, self._idle_seconds))
            else:
                request = self._parse(request)
            yield from map(self._serialise, method(request, context))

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
    def _serving(self, context: grpc.ServicerContext) -> Iterator[Callable[..., Any]]:
        began, code, reason = time.perf_counter(), grpc.StatusCode.CANCELLED, None
        self._started.inc()
        call, admitted = calls.Call(context), False
        calls.current.set(call)
        try:
            call.grant = self._tokens.grant(call.authorization)
            if call.grant.read_only and self._writes:
                raise errors.Forbidden("NOT_ALLOWED", "this token may only read")
            if not (admitted := self._slots.acquire(blocking=False)):
                raise errors.OverLimit("BUSY", f"the service is at its limit of {MAX_CALLS} calls")
            yield getattr(self._servicer(), self._method.name)
            code = grpc.StatusCode.OK
        except Exception as error:
            code, reason, message = self._explain(error)
            context.abort_with_status(_status(code, reason, message))
        finally:
            if admitted:
                self._slots.release()
            if code == grpc.StatusCode.CANCELLED and context.time_remaining() <= 0:
                code = grpc.StatusCode.DEADLINE_EXCEEDED
            self._record(call, code, reason, time.perf_counter() - began)

    def _explain(self, error: Exception) -> tuple[grpc.StatusCode, str, str]:
        if isinstance(error, errors.Refusal):
            return STATUS_CODES[type(error)], error.reason, error.message
        if isinstance(error, calls.Cancelled):
            return grpc.StatusCode.CANCELLED, "CANCELLED", "the call was cancelled"
        logs.exception("failed", method=self._method.full_name)
        return grpc.StatusCode.INTERNAL, "INTERNAL", "the service failed; its log says why"

    def _record(
        self, call: calls.Call, code: grpc.StatusCode, reason: str | None, seconds: float
    ) -> None:
        label = "OK" if code == grpc.StatusCode.OK else code.name.title().replace("_", "")
        metrics.HANDLED.labels(*self._labels, label.replace("Cancelled", "Canceled")).inc()
        metrics.SECONDS.labels(*self._labels).observe(seconds)
        name, rounded = self._method.full_name, round(seconds, 4)
        logs.info(
            "call", method=name, code=code.name, reason=reason, seconds=rounded, request=call.id
        )


def _status(code: grpc.StatusCode, reason: str, message: str) -> grpc.Status:
    # gRPC replaces a status of over 8 kB, and this one holds the message twice, once escaped.
    data = message.encode()
    if len(data) > 1200:
        message = (data[:600] + b"..." + data[-600:]).decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=reason, domain=wire.ERROR_DOMAIN))
    return rpc_status.to_status(status)


def _until_idle(
    requests: Iterator[bytes], context: grpc.ServicerContext, idle_seconds: float
) -> Iterator[bytes]:
    """gRPC's iterator cannot time out, so a thread reads it, one message ahead."""
    arrived: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    wanted = threading.Semaphore(0)
    context.add_callback(wanted.release)

    def read() -> None:
        with contextlib.suppress(grpc.RpcError):
            for request in requests:
                arrived.put(request)
                if not context.is_active() or not wanted.acquire():
                    break
        arrived.put(None)

    threading.Thread(target=read, daemon=True).start()
    try:
        while (request := arrived.get(timeout=idle_seconds)) is not None:
            wanted.release()
            yield request
    except queue.Empty:
        message = f"the stream sent nothing for {idle_seconds:g} seconds"
        raise errors.TimedOut("STREAM_IDLE", message) from None
    calls.check()
