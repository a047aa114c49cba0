"""A live stream that outlasts its server: recent sound is kept, and sent again to the next one."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ostend import inputs
from ostend.connection import Connection
from ostend.errors import ServerError
from ostend.v1 import common_pb2

PATIENCE_SECONDS = 15
_CONTEXT_SECONDS = 10
"""How much is heard again before the point that results had reached."""
_CONNECT_SECONDS = 6
"""A stream that lasts longer than this had reached a server. Any other fails at once."""
_KEPT_BYTES, _PIECE_BYTES = 64 << 20, 256 << 10
_FINAL = ("STREAM_IDLE", "DEADLINE_EXCEEDED", "INTERNAL", "NOT_SERVED")


class Stream:
    def __init__(self, connection: Connection, chunks: Iterable[inputs.Pcm]) -> None:
        self._connection = connection
        self.layout, self._source = inputs.live(chunks)
        width = 4 if self.layout.sample_type == common_pb2.SAMPLE_TYPE_FLOAT32 else 2
        self._second = max(1, width * self.layout.channels * self.layout.sample_rate_hz)
        self._kept, self._first = bytearray(), 0
        self._lock, self._reading = threading.Lock(), threading.Lock()
        self._ended: Exception | None = None

    def settle(self, seconds: float) -> None:
        """All results up to this time have arrived."""
        self._drop_before(int(seconds - _CONTEXT_SECONDS) * self._second)

    def replies(
        self, method: Any, requests: Callable[[Iterator[bytes]], Iterable[Any]]
    ) -> Iterator[tuple[int, bool, Any]]:
        """Each with the second at which its stream began, and whether that is a later stream."""
        deadline, resumed = 0.0, False
        while True:
            first, began, answered = self._first, time.monotonic(), False
            try:
                for reply in self._connection.converse(method, requests(self._from(first))):
                    answered = True
                    yield first // self._second, resumed, reply
                return
            except ServerError as error:
                asked = error.reason in ("DRAINING", "MODEL_CHANGED")
                if asked or answered or time.monotonic() - began > _CONNECT_SECONDS:
                    deadline = time.monotonic() + PATIENCE_SECONDS
                hopeless = error.reason in _FINAL or self._connection.local
                if not asked and (hopeless or time.monotonic() > deadline):
                    raise
            resumed = True
            time.sleep(0.02 if asked else 0.3)

    def _from(self, position: int) -> Iterator[bytes]:
        while True:
            with self._lock:
                if position < self._first:  # Only an abandoned stream falls so far behind.
                    return
                piece = bytes(self._kept[(at := position - self._first) : at + _PIECE_BYTES])
            if piece:
                position += len(piece)
                yield piece
                self._drop_before((position - _KEPT_BYTES) // self._second * self._second)
            elif not self._read_beyond(position):
                return

    def _read_beyond(self, position: int) -> bool:
        """An abandoned stream's thread may still be waiting here, and what it gets is kept."""
        with self._reading:
            with self._lock:
                if position < self._first + len(self._kept):
                    return True
            try:
                if self._ended:
                    raise self._ended
                piece = next(self._source)
            except Exception as error:
                self._ended = error
                if isinstance(error, StopIteration):
                    return False
                raise
            with self._lock:
                self._kept += piece
            return True

    def _drop_before(self, position: int) -> None:
        with self._lock:
            if position > self._first:
                del self._kept[: position - self._first]
                self._first = position
