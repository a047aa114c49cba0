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


def opened(file: IO[bytes]) -> InputContainer:
    return av.open(file, "r", container_options=_ONLY_DATA)


def origin(container: InputContainer) -> float:
    """The time stamp, in seconds, that counts as 0 for sound and picture alike."""
    return max(0, container.start_time or 0) / av.time_base
