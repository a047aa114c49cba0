"""Features by their digest, the least recently used giving way first."""

import threading
from collections import OrderedDict

from ostend_services.segment.frames import Frames

_OVERHEAD_BYTES = 500


class FeatureCache:
    def __init__(self, max_bytes: int = 512 << 20) -> None:
        self._room = max_bytes
        self._items: OrderedDict[bytes, Frames] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, digest: bytes) -> Frames | None:
        with self._lock:
            if digest in self._items:
                self._items.move_to_end(digest)
            return self._items.get(digest)

    def put(self, digest: bytes, frames: Frames) -> None:
        with self._lock:
            if digest not in self._items:
                self._items[digest] = frames
                self._room -= _size(frames)
            while self._room < 0:
                self._room += _size(self._items.popitem(last=False)[1])


def _size(frames: Frames) -> int:
    return frames.embeddings.nbytes + frames.speech.nbytes + len(frames.model_id) + _OVERHEAD_BYTES
