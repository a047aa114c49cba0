"""Audio files and raw PCM to 16 kHz mono samples."""

import contextlib
import io
import itertools
import operator
import wave
from collections.abc import Iterable, Iterator
from typing import IO

import av
import av.filter
import numpy as np
from numpy.typing import NDArray

from ostend_services.errors import BadInput, OverLimit
from ostend_services.media.container import opened, origin

RATE = 16_000
MAX_SECONDS = 4 * 3600
MAX_CHANNELS = 8
SAMPLE_RATES_HZ = range(4_000, 384_001)

Samples = NDArray[np.float32]

_FORMAT_OF = operator.attrgetter("sample_rate", "layout.name", "format.name")
_WEBM_CLUSTER = b"\x1f\x43\xb6\x75"


def decode_file(data: bytes | IO[bytes], max_seconds: float = MAX_SECONDS) -> Iterator[Samples]:
    """Yield a file's first sound track in blocks, timed from the start of the file."""
    file = io.BytesIO(data) if isinstance(data, bytes) else data
    head = file.read(1 << 20)
    file.seek(0)
    if not head:
        raise BadInput("EMPTY_AUDIO", "the audio file is empty")
    try:
        with opened(file) as container:
            if not container.streams.audio:
                raise BadInput("NO_SOUND_TRACK", "the file has no sound track")
            stream = container.streams.audio[0]
            late = float((stream.start_time or 0) * (stream.time_base or 0))
            late = max(0.0, late - origin(container))
            _check_duration(late, max_seconds)
            if (container.duration or 0) > max_seconds * av.time_base:
                _check_packets(file, max_seconds)
            lead_in = np.zeros(round(late * RATE), np.float32)
            blocks = _downmix(_resample(container.decode(stream), seconds=2))
            yield from _checked(itertools.chain([lead_in], blocks), max_seconds)
    except av.FFmpegError as error:
        if _WEBM_CLUSTER in head and not head.startswith(b"\x1a\x45\xdf\xa3"):
            raise BadInput(
                "WEBM_FRAGMENT",
                "this is a WebM fragment without its header; join it to the recording's first one",
            ) from error
        raise BadInput("NOT_AUDIO", "the file is not audio, or is damaged") from error


def decode_pcm(
    chunks: Iterable[bytes], dtype: str, rate_hz: int, channels: int, max_seconds: float
) -> Iterator[Samples]:
    """Yield interleaved PCM of numpy type `<i2` or `<f4` as it arrives, however it is cut up."""
    _check_format(rate_hz, channels)
    blocks = _whole_frames(chunks, np.dtype(dtype), channels, rate_hz)
    if rate_hz != RATE:
        blocks = _resample((_as_frame(block, rate_hz) for block in blocks), seconds=0)
    return _checked(_downmix(blocks), max_seconds)


def join(blocks: Iterable[Samples]) -> Samples:
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def to_int16(samples: Samples) -> NDArray[np.int16]:
    """Round to 16 bits, scaling down what would otherwise clip."""
    peak = max(1.0, float(np.abs(samples).max(initial=0)))
    return np.asarray(np.rint(samples * (32768 / peak)).clip(-32768, 32767), np.int16)


def wav_file(pcm: bytes) -> bytes:
    """From 16-bit samples at 16 kHz."""
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((1, 2, RATE, 0, "NONE", ""))
        out.writeframes(pcm)
    return file.getvalue()


def faster(pcm: bytes, pace: float) -> bytes:
    """16-bit samples at 16 kHz, at the same pitch."""
    graph, samples = av.filter.Graph(), np.frombuffer(pcm, "<i2", len(pcm) // 2)
    if not len(samples):
        return b""
    graph.threads = 1
    source = graph.add_abuffer(sample_rate=RATE, format="s16", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(pace)), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
    frame.sample_rate, pieces = RATE, []
    graph.push(frame)
    graph.push(None)
    with contextlib.suppress(av.EOFError):
        while True:
            pieces.append(graph.pull().to_ndarray().tobytes())
    return b"".join(pieces)


def _whole_frames(
    chunks: Iterable[bytes], dtype: np.dtype, channels: int, rate_hz: int
) -> Iterator[Samples]:
    """Yield (time, channel) blocks of up to a second, carrying split samples over."""
    size, spare = dtype.itemsize * channels, b""
    for chunk in chunks:
        data = spare + chunk
        whole = len(data) // size
        pcm = np.frombuffer(data, dtype, whole * channels).reshape(whole, channels)
        spare = data[whole * size :]
        for start in range(0, whole, rate_hz):
            block = pcm[start : start + rate_hz]
            yield block * np.float32(2**-15) if dtype.kind == "i" else block
    if spare:
        raise BadInput("BAD_PCM", f"the PCM ends part-way through a {size}-byte frame")


def _as_frame(block: Samples, rate_hz: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", f"{block.shape[1]}c")
    frame.sample_rate = rate_hz
    return frame


def _resample(frames: Iterable[av.AudioFrame], seconds: int) -> Iterator[Samples]:
    """Yield (time, channel) blocks at 16 kHz, once `seconds` have come. The format may change."""
    for _, run in itertools.groupby(frames, _FORMAT_OF):
        first = next(run)
        channels = first.layout.nb_channels
        _check_format(first.sample_rate, channels)
        resampler = av.AudioResampler("flt", None, RATE, threads=1)
        for frame in itertools.chain(_gathered(itertools.chain([first], run), seconds), [None]):
            for block in resampler.resample(frame):
                yield np.asarray(block.to_ndarray(), np.float32).reshape(-1, channels)


def _gathered(frames: Iterable[av.AudioFrame], seconds: int) -> Iterator[av.AudioFrame]:
    """A codec's frames are so short that resampling each costs more in Python than in FFmpeg."""
    waiting = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        waiting.write(frame)
        if waiting.samples >= seconds * frame.sample_rate and (gathered := waiting.read()):
            yield gathered
    if rest := waiting.read():
        yield rest


def _downmix(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Average the channels, turning over any that has so far been cancelling the others."""
    totals = np.zeros((MAX_CHANNELS, 3))
    for block in blocks:
        if not np.abs(block).max(initial=0) < 1e10:
            raise BadInput("BAD_SAMPLES", "the audio holds samples that are NaN or far too large")
        mix = block[:, 0]
        for channel in range(1, block.shape[1]):
            other = block[:, channel]
            terms = np.column_stack([totals[channel], [mix * other, mix * mix, other * other]])
            sums = terms.cumsum(axis=1)
            totals[channel] = sums[:, -1]
            opposed = sums[0, 1:] < -0.5 * np.sqrt(sums[1, 1:] * sums[2, 1:])
            mix = mix + np.where(opposed, -other, other)
        yield mix / np.float32(block.shape[1]) if block.shape[1] > 1 else mix


def _checked(blocks: Iterable[Samples], max_seconds: float) -> Iterator[Samples]:
    total = 0
    for block in blocks:
        total += len(block)
        _check_duration(total / RATE, max_seconds)
        yield block


def _check_duration(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds:
        raise OverLimit("AUDIO_TOO_LONG", f"the audio is longer than {max_seconds:g} seconds")


def _check_packets(file: IO[bytes], max_seconds: float) -> None:
    """Refuse a long file before any work is done on it. Its header alone is not to be believed."""
    place, seconds = file.tell(), 0.0
    file.seek(0)
    with opened(file) as container:
        for packet in container.demux(audio=0):
            seconds += float((packet.duration or 0) * (packet.time_base or 0))
            _check_duration(seconds - 1, max_seconds)  # A codec pads the last packet.
    file.seek(place)


def _check_format(rate_hz: int, channels: int) -> None:
    if rate_hz not in SAMPLE_RATES_HZ:
        raise BadInput("BAD_SAMPLE_RATE", f"the sample rate is {rate_hz} Hz, not 4 to 384 kHz")
    if not 1 <= channels <= MAX_CHANNELS:
        raise BadInput(
            "BAD_CHANNELS", f"the audio has {channels} channels, not 1 to {MAX_CHANNELS}"
        )
