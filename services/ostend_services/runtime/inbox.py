"""A stream's messages as they arrive. gRPC's own iterator can neither time out nor be woken."""

import contextlib
import queue
import threading
from collections.abc import Iterator

import grpc

from ostend_services.errors import Refusal, TimedOut

_AHEAD_BYTES, _AHEAD_MESSAGES = 1 << 20, 32


class Inbox:
    """A thread reads a little ahead, so a caller cannot fill the server's memory."""

    def __init__(
        self, requests: Iterator[bytes], context: grpc.ServicerContext, idle_seconds: float
    ) -> None:
        self._context, self._idle_seconds = context, idle_seconds
        self._arrived: queue.SimpleQueue[bytes | Refusal | None] = queue.SimpleQueue()
        self._taken = threading.Event()
        context.add_callback(self._taken.set)
        threading.Thread(target=self._read, args=[requests], daemon=True).start()

    def __iter__(self) -> Iterator[bytes]:
        try:
            while (request := self._arrived.get(timeout=self._idle_seconds)) is not None:
                if isinstance(request, Refusal):
                    raise request
                if not self._taken.is_set():
                    self._taken.set()
                yield request
        except queue.Empty:
            message = f"the stream sent nothing for {self._idle_seconds:g} seconds"
            raise TimedOut("STREAM_IDLE", message) from None

    def backlog(self) -> bool:
        return not self._arrived.empty()

    def interrupt(self, refusal: Refusal) -> None:
        self._arrived.put(refusal)

    def _read(self, requests: Iterator[bytes]) -> None:
        with contextlib.suppress(grpc.RpcError):
            for request in requests:
                self._arrived.put(request)
                room = min(_AHEAD_MESSAGES, 1 + _AHEAD_BYTES // (1 + len(request)))
                while self._arrived.qsize() >= room and self._context.is_active():
                    self._taken.wait()
                    self._taken.clear()
        self._arrived.put(None)
