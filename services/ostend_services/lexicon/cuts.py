"""A recording's events as stretches of sound."""

import functools
import math
from collections.abc import Iterator

from ostend import wire
from ostend.v1 import lexicon_pb2 as pb
from ostend_services.errors import BadInput, OverLimit, Refusal
from ostend_services.media import audio
from ostend_services.media.tape import Tape
from ostend_services.runtime import messages, sound
from ostend_services.runtime.skipping import Skips

MAX_EVENT_SECONDS = 120

Cut = tuple[int, float, audio.Samples]
"""An event's place among its recording's, its start, and its sound."""


def cuts_of(recording: pb.ObservedAudio, skips: Skips) -> Iterator[Cut]:
    """In the order of their starts, so that a long recording is never held whole."""
    trying = functools.partial(skips.trying, recording.source, "a recording")
    faults: list[Refusal] = []
    starts = [wire.seconds(event.start) for event in recording.events]
    with trying():
        tape = Tape(sound.decode(recording.audio))
        for n in sorted(range(len(starts)), key=starts.__getitem__):
            event, start = recording.events[n], starts[n]
            end = wire.seconds(event.end) if event.HasField("end") else math.inf
            if not 0 <= start < end:
                faults.append(
                    BadInput("BAD_SPAN", f"an event cannot run from {start:g} to {end:g} s")
                )
                continue
            samples = tape.cut(start, min(end, start + MAX_EVENT_SECONDS))
            if fault := _fault(start, end, tape.seconds):
                faults.append(fault)
            else:
                yield n, start, samples
    for fault in faults:
        with trying():
            raise fault


def _fault(start: float, end: float, length: float) -> Refusal | None:
    """`length` need be right only if it is short of the event's end or of its limit."""
    if min(end, length) - start > MAX_EVENT_SECONDS:
        message = f"an event lasts over {MAX_EVENT_SECONDS} s; give a start and end within that"
        return OverLimit("AUDIO_TOO_LONG", message)
    try:
        messages.span(start, length if math.isinf(end) else end, length)
    except BadInput as error:
        return error
    return None
