"""A live stream, listened to with a lexicon that may change meanwhile."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from ostend import wire
from ostend.v1 import common_pb2
from ostend_services.lexicon.hearing import Hearing
from ostend_services.lexicon.speech import Speech
from ostend_services.lexicon.vocabulary import SHARED, Heard, Vocabulary

_REFRESH_SECONDS = 0.25


def listen(
    ears: Hearing,
    layout: common_pb2.PcmFormat,
    chunks: Iterable[bytes],
    latest: Callable[[], Vocabulary],
    names: Collection[str],
) -> Iterator[Heard]:
    newest: list[tuple[Vocabulary, dict[str, int]]] = []

    def parts() -> Iterator[bytes | dict[str, tuple[Speech, float]]]:
        due = 0.0
        for chunk in chunks:
            if time.monotonic() >= due:
                words, due = latest(), time.monotonic() + _REFRESH_SECONDS
                if not newest or (words.settled and words is not newest[0][0]):
                    places = {words.words[n].name: n for n in words.active(names).tolist()}
                    newest[:] = [(words, places)]
                    yield {
                        w: (words.templates[n], min(2, words.reaches[n])) for w, n in places.items()
                    }
            yield chunk

    claimed = 0.0
    for group in ears.spot_live(layout, parts()):
        words, places = newest[0]
        matches = [match for match in group if match.id in places]
        which = np.array([places[match.id] for match in matches], int)
        seconds = np.reshape(
            [(wire.seconds(m.start), wire.seconds(m.end)) for m in matches], (-1, 2)
        )
        for heard in words.choose(which, seconds, np.array([m.distance for m in matches])):
            if claimed - heard.start <= SHARED * (heard.end - heard.start):
                claimed = max(claimed, heard.end)
                yield heard
