"""Background work pauses for short calls. A low priority is not enough, as all share the GIL."""

import contextlib
import threading
import time
from collections.abc import Iterator

_PAUSE_SECONDS = 0.06
"""A pause is at most this long, and is followed by as long without one."""

_changed = threading.Condition()
_urgent, _busy_since = 0, 0.0


@contextlib.contextmanager
def urgent() -> Iterator[None]:
    global _urgent, _busy_since
    with _changed:
        _urgent, _busy_since = _urgent + 1, _busy_since if _urgent else time.monotonic()
    try:
        yield
    finally:
        with _changed:
            _urgent -= 1
            if not _urgent:
                _changed.notify_all()


def give_way() -> None:
    """Wait for the urgent calls under way. If they keep coming, they get half the time."""
    if _urgent:
        left = _PAUSE_SECONDS - (time.monotonic() - _busy_since) % (2 * _PAUSE_SECONDS)
        with _changed:
            _changed.wait_for(lambda: not _urgent, max(0, left))
