"""Refuses a call that would miss its deadline in the present crowd.

Calls share the cores, so one too many makes them all late, and the work on each is then wasted.
"""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Iterator

from ostend_services.errors import OverLimit
from ostend_services.runtime.cpu import cores

FEW_CALLS = max(8, 4 * cores())
"""So many are always taken. The SDK makes up to 8 at once."""
_REMEMBERED, _SHARE_OF_DEADLINE = 15, 0.6


class Forecast:
    """For one method. `crowd` counts the calls that its service has under way."""

    def __init__(self, crowd: Callable[[], int]) -> None:
        self._crowd = crowd
        self._paces: dict[int, list[float]] = {}
        """The latest calls' seconds over their crowds. Only calls with deadlines within a factor of
        two speak for each other, so that long jobs do not turn quick ones away."""

    @contextlib.contextmanager
    def within(self, timeout: float | None) -> Iterator[None]:
        if timeout is None:
            yield
            return
        kind, crowd, began = math.frexp(timeout)[1], self._crowd(), time.monotonic()
        paces = self._paces.get(kind, [0])
        if crowd > FEW_CALLS and crowd * statistics.median(paces) > _SHARE_OF_DEADLINE * timeout:
            raise OverLimit("BUSY", "the service has too many calls to meet this one's deadline")
        try:
            yield
        finally:
            pace = (time.monotonic() - began) / max(cores(), (crowd + self._crowd()) / 2)
            self._paces[kind] = [*self._paces.get(kind, []), pace][-_REMEMBERED:]
