"""A live stream, listened to with a lexicon that may change meanwhile."""

from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from ostend import wire
from ostend.v1 import common_pb2
from ostend_services.errors import Conflict, Unavailable
from ostend_services.lexicon.hearing import Hearing
from ostend_services.lexicon.queries import Wanted
from ostend_services.lexicon.vocabulary import SHARED, Heard, Vocabulary


class Listener:
    def __init__(self, latest: Callable[[], Vocabulary | None], names: Collection[str]) -> None:
        self._latest, self._names = latest, names
        self._now: tuple[Vocabulary, dict[str, int]]
        """The words, and the places of the templates that are wanted, by id."""

    def listen(
        self,
        ears: Hearing,
        first: Vocabulary,
        layout: common_pb2.PcmFormat,
        chunks: Iterable[bytes],
    ) -> Iterator[Heard | float]:
        """Words and, now and then, the time before which all that end have been given."""
        claimed = 0.0
        try:
            for reply in ears.spot_live(layout, self._use(first), self._parts(chunks)):
                if reply.HasField("settled"):
                    yield wire.seconds(reply.settled)
                    continue
                words, places = self._now
                matches = [match for match in reply.matches if match.id in places]
                which = np.array([places[match.id] for match in matches], int)
                times = [(wire.seconds(m.start), wire.seconds(m.end)) for m in matches]
                distances = np.array([match.distance for match in matches])
                for heard in words.choose(which, np.reshape(times, (-1, 2)), distances):
                    if claimed - heard.start <= SHARED * (heard.end - heard.start):
                        claimed = max(claimed, heard.end)
                        yield heard
        except Conflict as error:
            if error.reason != "MODEL_MISMATCH":
                raise
            message = "the lexicon has a new model; open another stream, and go on from the offset"
            raise Unavailable("MODEL_CHANGED", message) from error

    def _parts(self, chunks: Iterable[bytes]) -> Iterator[bytes | Wanted]:
        for chunk in chunks:
            words = self._latest()
            if words and words.settled and words is not self._now[0]:
                yield self._use(words)
            yield chunk

    def _use(self, words: Vocabulary) -> Wanted:
        wanted = words.wanted(self._names)
        self._now = words, dict(zip(wanted.ids, wanted.places.tolist(), strict=True))
        return wanted
