"""Audio messages to samples."""

from collections.abc import Iterable, Iterator

from ostend.v1 import common_pb2
from ostend_services.errors import BadInput
from ostend_services.media import audio

_DTYPES = {
    common_pb2.SAMPLE_TYPE_UNSPECIFIED: "<i2",
    common_pb2.SAMPLE_TYPE_INT16: "<i2",
    common_pb2.SAMPLE_TYPE_FLOAT32: "<f4",
}


def decode(
    message: common_pb2.Audio, max_seconds: float = audio.MAX_SECONDS
) -> Iterator[audio.Samples]:
    if message.HasField("file"):
        return audio.decode_file(message.file, max_seconds)
    if message.HasField("pcm"):
        return decode_pcm([message.pcm.data], message.pcm.format, max_seconds)
    raise BadInput("NO_AUDIO", "the audio has neither a file nor PCM")


def whole(message: common_pb2.Audio, max_seconds: float = audio.MAX_SECONDS) -> audio.Samples:
    return audio.join(decode(message, max_seconds))


def decode_pcm(
    chunks: Iterable[bytes], layout: common_pb2.PcmFormat, max_seconds: float
) -> Iterator[audio.Samples]:
    if layout.sample_type not in _DTYPES:
        raise BadInput("BAD_PCM", f"{layout.sample_type} is not a sample type")
    rate_hz = layout.sample_rate_hz if layout.HasField("sample_rate_hz") else audio.RATE
    channels = layout.channels if layout.HasField("channels") else 1
    return audio.decode_pcm(chunks, _DTYPES[layout.sample_type], rate_hz, channels, max_seconds)
