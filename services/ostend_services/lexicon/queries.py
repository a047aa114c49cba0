"""Speech and templates as the parts of a request to the segment service."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ostend import wire
from ostend.v1 import segment_pb2 as pb
from ostend_services.lexicon.speech import FRAME_SECONDS, Floats, Ints, Span, Speech

_LONGEST_TEMPLATE = 500


class Listed:
    """The speech of one request, each item once."""

    def __init__(self) -> None:
        self.items: dict[Speech, int] = {}

    def index(self, speech: Speech) -> int:
        return self.items.setdefault(speech, len(self.items))

    def segment(self, span: Span) -> pb.Segment:
        end = min(span.end, span.speech.frames * FRAME_SECONDS)
        return pb.Segment(
            speech=self.index(span.speech), start=wire.duration(span.start), end=wire.duration(end)
        )

    def add_to(self, request: Any) -> None:
        """By digest, but for an average, which is small and usually new."""
        for speech in self.items:
            if speech.phones or speech.frames > _LONGEST_TEMPLATE:
                request.speech.add(digest=speech.digest)
            else:
                request.speech.add().features.ParseFromString(speech.features)


@dataclass(frozen=True, eq=False)
class Wanted:
    """Templates to listen for. Their requests are made once, as there may be thousands."""

    places: Ints
    """In their vocabulary."""
    ids: Sequence[str]
    templates: Sequence[Speech]
    reaches: Floats

    @functools.cached_property
    def in_recording(self) -> tuple[pb.SearchRequest, Listed]:
        """The recording is to be added as the last item of its speech."""
        listed = Listed()
        queries = [listed.segment(template.whole()) for template in self.templates]
        speech = (pb.Speech(digest=template.digest) for template in listed.items)
        request = pb.SearchRequest(
            speech=speech, queries=queries, recordings=[len(listed.items)], max_matches=2**31 - 1
        )
        return request, listed

    @functools.cached_property
    def live(self) -> pb.LiveQueries:
        listed, message = Listed(), pb.LiveQueries()
        for name, template, reach in zip(self.ids, self.templates, self.reaches, strict=True):
            segment = listed.segment(template.whole())
            message.queries.add(id=name, segment=segment, max_distance=reach)
            message.speech.add().features.ParseFromString(template.features)
        return message
