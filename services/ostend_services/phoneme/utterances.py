"""Utterance detection from the net's own speech and silence, as in the paper."""

from collections.abc import Iterable
from dataclasses import dataclass

from ostend_services.phoneme.phones import SILENCE
from ostend_services.phoneme.viterbi import Phone

PAUSE_FRAMES = 50


@dataclass(frozen=True)
class Utterance:
    start: int
    """In 10 ms frames, like `end`."""
    end: int | None


class UtteranceDetector:
    def __init__(self) -> None:
        self._start: int | None = None
        self._end = 0

    def push(self, phones: Iterable[Phone]) -> list[Utterance]:
        """Utterances that have begun (with no end) or ended. The last phone may come again."""
        events = []
        for phone in phones:
            if phone.index != SILENCE:
                if self._start is None:
                    self._start = phone.start
                    events.append(Utterance(phone.start, None))
                self._end = phone.end
            elif phone.end - phone.start >= PAUSE_FRAMES:
                events += self.finish()
        return events

    def finish(self) -> list[Utterance]:
        start, self._start = self._start, None
        return [] if start is None else [Utterance(start, self._end)]
