"""Stretches of a recording, cut as it is decoded."""

from collections.abc import Iterable

from ostend_services.media.audio import RATE, Samples, join


class Tape:
    """It only winds forward, and keeps nothing from before the start of the last stretch."""

    def __init__(self, blocks: Iterable[Samples]) -> None:
        self._blocks, self._kept, self._end = iter(blocks), join([]), 0

    @property
    def seconds(self) -> float:
        """Decoded so far. That is the recording's length if a stretch has run past it."""
        return self._end / RATE

    def cut(self, start: float, end: float) -> Samples:
        first, last = round(start * RATE), round(end * RATE)
        blocks = [self._kept]
        while self._end <= last and (block := next(self._blocks, None)) is not None:
            blocks = [*blocks, block] if self._end > first else [block]
            self._end += len(block)
        samples = join(blocks)
        self._kept = samples[max(0, len(samples) - max(0, self._end - first)) :]
        return self._kept[: last - first]
