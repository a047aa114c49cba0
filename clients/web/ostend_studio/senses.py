"""The last two minutes of a page's microphone and camera, to cut events from."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator

import numpy as np

from ostend import Pcm, Photo

_KEPT_SECONDS, _MARGIN_SECONDS, _FRAMES = 115, 0.2, 15
_QUEUED_CHUNKS = 600


class Senses:
    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._sound, self._dropped = bytearray(), 0
        self._frames: deque[tuple[float, Photo]] = deque(maxlen=5 * _KEPT_SECONDS)
        self._listeners: set[asyncio.Queue[Pcm | None]] = set()

    @property
    def now(self) -> float:
        return (self._dropped + len(self._sound) // 2) / self._rate_hz

    def hear(self, data: bytes) -> None:
        self._sound += data
        if (extra := len(self._sound) // 2 - _KEPT_SECONDS * self._rate_hz) > 0:
            del self._sound[: 2 * extra]
            self._dropped += extra
        for queue in list(self._listeners):
            if queue.qsize() < _QUEUED_CHUNKS:
                queue.put_nowait(self._pcm(data))
            else:  # Its server has stalled. Ending the stream keeps its times true.
                queue.put_nowait(None)
                self._listeners.remove(queue)

    def see(self, seconds: float, photo: Photo) -> None:
        self._frames.append((seconds, photo))

    def chunks(self) -> AsyncIterator[Pcm]:
        """The sound from now on."""
        queue: asyncio.Queue[Pcm | None] = asyncio.Queue()
        self._listeners.add(queue)

        async def drain() -> AsyncIterator[Pcm]:
            try:
                while chunk := await queue.get():
                    yield chunk
            finally:
                self._listeners.discard(queue)

        return drain()

    def cut(self, start: float, end: float) -> tuple[Pcm, list[Photo]]:
        """An utterance, and up to 15 frames in which an object was in view meanwhile."""
        start, end = start - _MARGIN_SECONDS, end + _MARGIN_SECONDS
        first, last = (2 * max(0, round(t * self._rate_hz) - self._dropped) for t in (start, end))
        photos = [photo for seconds, photo in self._frames if start <= seconds <= end]
        return self._pcm(bytes(self._sound[first:last])), photos[
            :: 1 + len(photos) // (_FRAMES + 1)
        ]

    def _pcm(self, data: bytes) -> Pcm:
        return Pcm(np.frombuffer(data, "<i2"), self._rate_hz)
