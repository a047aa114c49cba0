"""A narrated video as events: each utterance, with frames from while it was said."""

from collections.abc import Iterator, Sequence

import numpy as np

from ostend.v1 import common_pb2, lexicon_pb2
from ostend_services.media import video

MAX_SECONDS = 3600
_SIDE = 320
"""As media.images.SIDE, which needs Pillow. The lexicon service does without that."""
_FRAMES, _CLOSEST_SECONDS, _MARGIN_SECONDS = 15, 0.2, 0.2

Span = tuple[float, float]


def scenes(
    data: bytes, source: str, utterances: Sequence[Span], length: float
) -> Iterator[tuple[Span, list[lexicon_pb2.Picture]]]:
    """Each utterance with a little of the quiet round it, and the frames on show at times in it."""
    frames = video.decode_file(data, max_seconds=MAX_SECONDS)
    shown = coming = next(frames, None)
    for start, end in utterances:
        count, pictures = int(np.clip((end - start) / _CLOSEST_SECONDS, 1, _FRAMES)), {}
        for seconds in start + (end - start) * (np.arange(count) + 0.5) / count:
            while coming and coming.seconds <= seconds:
                shown, coming = coming, next(frames, None)
            if shown and shown.seconds not in pictures:
                pictures[shown.seconds] = _picture(shown, source)
        span = max(0, start - _MARGIN_SECONDS), min(length, end + _MARGIN_SECONDS)
        yield span, list(pictures.values())


def _picture(frame: video.Frame, source: str) -> lexicon_pb2.Picture:
    pixels = frame.pixels(_SIDE)
    raw = common_pb2.Pixels(data=pixels.tobytes(), width=pixels.shape[1], height=len(pixels))
    return lexicon_pb2.Picture(
        image=common_pb2.Image(pixels=raw), source=f"{source}#t={frame.seconds:.2f}"
    )
