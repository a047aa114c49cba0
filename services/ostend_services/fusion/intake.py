"""Requests to clips and tables."""

import bisect
import math
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from ostend import wire
from ostend.v1 import fusion_pb2 as pb
from ostend_services.errors import BadInput, OverLimit, Refusal, about
from ostend_services.fusion import bands, mouth, noise, rules, table
from ostend_services.fusion.clips import Clip, Floats, Token
from ostend_services.fusion.decisions import Columns
from ostend_services.media import audio, video
from ostend_services.runtime import calls, messages, pictures, sound
from ostend_services.runtime.skipping import Skips

MAX_TOKENS, MAX_TOKEN_SECONDS, MAX_TRAINING_SECONDS = 20_000, 10, 2 * 3600
MAX_FEATURES, MAX_TABLE_FEATURES = 2000, 8
_WATCHED_SECONDS = 3
"""The mouth is followed this far on each side of a token."""


def samples_of(clip: pb.Clip) -> audio.Samples:
    if clip.HasField("audio"):
        return sound.whole(clip.audio, video.MAX_SECONDS)
    try:
        return audio.join(
            audio.decode_file(clip.video, video.MAX_SECONDS) if clip.HasField("video") else []
        )
    except BadInput as error:
        if error.reason in ("NOT_AUDIO", "EMPTY_AUDIO"):
            raise BadInput("NOT_VIDEO", "the file is not a video, or is damaged") from error
        if error.reason != "NO_SOUND_TRACK":
            raise
        return audio.join([])


def read(
    clip: pb.Clip, samples: audio.Samples, wanted: Sequence[pb.Token]
) -> tuple[Clip, dict[int, Refusal]]:
    """The clip with its usable tokens, and the others' errors by their places in `wanted`."""
    messages.check_count(len(wanted), MAX_TOKENS, "tokens")
    usual = (0.0, math.inf)
    if not all(t.HasField("start") and t.HasField("end") for t in wanted):
        powers = bands.powers_of(samples)
        if powers.any():
            levels = noise.measure(powers)
            usual = (levels.start, levels.end)
    spans = [
        (
            wire.seconds(token.start) if token.HasField("start") else usual[0],
            wire.seconds(token.end) if token.HasField("end") else usual[1],
        )
        for token in wanted
    ]
    mouths, length = _watch(clip, spans)
    length, tokens = max(length, len(samples) / audio.RATE), []
    failures: dict[int, Refusal] = {}
    for n, (token, span) in enumerate(zip(wanted, spans, strict=True)):
        try:
            tokens.append(_token(token, span, length))
        except (BadInput, OverLimit) as error:
            failures[n] = error
    return Clip(samples, mouths, tokens), failures


def labelled(requests: Iterator[Any], clips: list[Clip], skips: Skips) -> Iterator[None]:
    """Add a stream's clips to `clips` up to its commit, yielding after each."""

    def sent() -> Iterator[pb.Clip]:
        for request in requests:
            if request.HasField("commit"):
                return
            if not request.HasField("clip"):
                raise BadInput("BAD_STEP", "after begin come only clips and commit")
            yield request.clip
        raise BadInput("NO_COMMIT", "the stream ended without a commit")

    def take(message: pb.Clip) -> Clip | None:
        clip: Clip | None = None
        failures: dict[int, Refusal] = {}
        with skips.trying(message.source, "a clip"):
            if not message.tokens or not all(token.label for token in message.tokens):
                raise BadInput("NO_LABEL", "it needs a token, and each token a label")
            clip, failures = read(message, samples_of(message), message.tokens)
        for error in failures.values():
            with skips.trying(message.source, "a clip"):
                raise error
        return clip

    tokens = seconds = 0.0
    for clip in calls.compute(take, sent()):
        if clip and clip.tokens:
            clips.append(clip)
            tokens += len(clip.tokens)
            seconds += max(len(clip.samples) / audio.RATE, len(clip.mouths.seconds) / 30)
        messages.check_count(int(tokens), MAX_TOKENS, "tokens")
        if seconds > MAX_TRAINING_SECONDS:
            raise OverLimit("VIDEO_TOO_LONG", "the clips come to more than 2 hours")
        yield
    skips.check_left(len(clips))


def table_of(message: pb.FeatureTable) -> table.Table | None:
    if message.name:
        if message.name not in table.NAMED or message.features or message.rows:
            raise BadInput("BAD_TABLE", "a table has rows, or else the name paper or english")
        return table.NAMED[message.name]
    if not message.features and not message.rows:
        return None
    messages.check_range(len(message.features), 1, MAX_TABLE_FEATURES, "the number of features")
    features = [messages.name(name, "a feature").casefold() for name in message.features]
    if len({rules.LABEL, *features}) <= len(features):
        raise BadInput("BAD_TABLE", "the features need different names, and none may be label")
    rows: dict[str, list[str]] = {}
    for row in message.rows:
        label = messages.name(row.label, "a label").casefold()
        values = [messages.name(value, f"a value of {label!r}") for value in row.values]
        if len(values) != len(features) or rows.setdefault(label, values) != values:
            raise BadInput("BAD_TABLE", f"{label!r} must have one value for each feature")
    return table.Table(features, rows)


def columns_for(given: table.Table | None, labels: Sequence[str], system: str) -> Columns:
    usual = [table.ENGLISH] if system == rules.DEFAULT else [table.PAPER, table.ENGLISH]
    chosen = given or next((named for named in usual if named.covers(labels)), None)
    columns = chosen.columns(labels) if chosen else {}
    if not rules.table_suits(system, columns):
        message = f"{system} needs a table that gives each label's place and one more feature"
        raise BadInput("BAD_TABLE", message)
    return columns


def _token(message: pb.Token, span: tuple[float, float], length: float) -> Token:
    heard, seen = (_features(message, name) for name in ("audio_features", "video_features"))
    if length:
        span = messages.span(span[0], length if math.isinf(span[1]) else span[1], length)
    elif heard is None and seen is None:
        raise BadInput("NO_STREAMS", "there is no sound, picture or features")
    else:
        span = (0, 0)
    if span[1] - span[0] > MAX_TOKEN_SECONDS:
        text = f"a token lasts {span[1] - span[0]:.0f} s; give a start and end within 10 s"
        raise OverLimit("AUDIO_TOO_LONG", text)
    snr_db = message.snr_db if message.HasField("snr_db") else None
    messages.check_range(snr_db or 0, -100, 200, "snr_db")
    label = message.label and messages.name(message.label, "a label")
    return Token(span[0], span[1], label, message.fold[: messages.MAX_NAME], snr_db, heard, seen)


def _features(message: Any, name: str) -> Floats | None:
    if not message.HasField(name):
        return None
    values = messages.floats(getattr(message, name), name, 1, most=1e9)
    messages.check_range(len(values), 1, MAX_FEATURES, f"the length of {name}")
    return values


def _watch(clip: pb.Clip, spans: list[tuple[float, float]]) -> tuple[mouth.Mouths, float]:
    """The mouth near the spans, and the picture's length as far as that matters to them."""
    if clip.HasField("mouths"):
        return _cropped(clip.mouths)
    if not clip.HasField("video") or not spans:
        return mouth.NO_MOUTHS, 0
    starts, ends = np.array(sorted(spans)).T + np.array([[-1], [1]]) * _WATCHED_SECONDS
    ends, times = np.maximum.accumulate(ends), [0.0, 0.0]

    def wanted(seconds: float) -> bool:
        calls.check()
        times[:] = times[1], max(times[1], seconds)
        begun = bisect.bisect(starts, seconds)
        return bool(begun and seconds <= ends[begun - 1])

    mouths = mouth.track(video.decode_file(clip.video, ends[-1]), wanted)
    return mouths, times[1] + min(times[1] - times[0], 0.2)


def _cropped(message: pb.MouthCrops) -> tuple[mouth.Mouths, float]:
    rate = message.frame_rate_hz if message.HasField("frame_rate_hz") else 25
    messages.check_range(rate, 5, 240, "frame_rate_hz")
    messages.check_range(len(message.images), 1, rate * video.MAX_SECONDS, "the number of crops")
    crops = np.empty((len(message.images), mouth.HEIGHT, mouth.WIDTH, 3), np.uint8)
    for n, image in enumerate(message.images):
        calls.check()
        with about(f"crop {n}"):
            pixels, _ = pictures.decode(image)
        size = (mouth.WIDTH, mouth.HEIGHT)
        crops[n] = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)[..., :3]
    return mouth.Mouths(np.arange(len(crops)) / rate, crops), len(crops) / rate
