"""Opens a caller's sound or video file, as data and nothing more."""

from typing import IO

import av
from av.container import InputContainer

# Self-contained formats only: playlists and scripts (HLS, concat) name other files and URLs.
_ONLY_DATA = {
    "format_whitelist": "wav,w64,aiff,au,caf,nistsphere,flac,mp3,aac,ac3,amr,ogg,wv,"
    "mov,matroska,avi,asf,flv,mpeg,mpegts",
    "protocol_whitelist": "none",
}
# FFmpeg would search 32 packets of a 16-bit WAV for a hidden codec: ten times the cost of decoding.
_AS_DECLARED = {"max_probe_packets": "1"}


def opened(file: IO[bytes]) -> InputContainer:
    options = _ONLY_DATA | (_AS_DECLARED if file.read(12).endswith(b"WAVE") else {})
    file.seek(0)
    return av.open(file, "r", container_options=options)


def origin(container: InputContainer) -> float:
    """The time stamp, in seconds, that counts as 0 for sound and picture alike."""
    return max(0, container.start_time or 0) / av.time_base
