"""Video files to upright frames, timed like their sound."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from ostend_services.errors import BadInput, OverLimit
from ostend_services.media.container import opened, origin

MAX_SECONDS = 600
MAX_PIXELS = 4096 * 4096
MAX_FRAME_RATE = 240


@dataclass(frozen=True)
class Frame:
    seconds: float
    _decoded: av.VideoFrame
    _pixel_aspect: float
    _reformatter: VideoReformatter

    def pixels(self, side: int) -> NDArray[Any]:
        """Upright 8-bit RGB with square pixels, at most `side` across."""
        size = np.array([self._decoded.width * self._pixel_aspect, self._decoded.height])
        width, height = np.rint(size * min(1, side / size.max())).clip(1).astype(int).tolist()
        small = self._reformatter.reformat(
            self._decoded, width, height, "rgb24", interpolation="AREA", threads=1
        )
        return np.ascontiguousarray(
            np.rot90(small.to_ndarray(), round(self._decoded.rotation / 90))
        )


def decode_file(
    data: bytes, until: float = math.inf, max_seconds: int = MAX_SECONDS
) -> Iterator[Frame]:
    """The frames of a file's first picture track, up to the first one after `until` seconds.

    A sound file has none, even if it holds a cover picture.
    """
    try:
        with opened(io.BytesIO(data)) as container:
            cover = av.stream.Disposition.attached_pic
            moving = (s for s in container.streams.video if not s.disposition & cover)
            if (stream := next(moving, None)) is None:
                return
            if (codec := stream.cctx) is None:
                raise BadInput("NOT_VIDEO", "the video is in a format that cannot be decoded")
            if codec.width * codec.height > MAX_PIXELS:
                message = f"the video is {codec.width} x {codec.height}, over 4096 x 4096"
                raise OverLimit("IMAGE_TOO_LARGE", message)
            codec.options = {"max_pixels": str(2 * MAX_PIXELS)}
            codec.thread_count = 1  # Clips are spread over the cores already.
            aspect, reformatter = float(stream.sample_aspect_ratio or 1), VideoReformatter()
            for count, frame in enumerate(container.decode(stream)):
                if frame.time is None:
                    raise BadInput("NOT_VIDEO", "the video's frames have no time stamps")
                seconds = frame.time - origin(container)
                if max(seconds, count / MAX_FRAME_RATE) > max_seconds:
                    message = f"the video is over {max_seconds} seconds, or 240 frames for each"
                    raise OverLimit("VIDEO_TOO_LONG", message)
                yield Frame(seconds, frame, aspect, reformatter)
                if seconds > until:
                    return
    except av.FFmpegError as error:
        raise BadInput("NOT_VIDEO", "the file is not a video, or is damaged") from error


def spread(data: bytes, count: int, side: int) -> list[NDArray[Any]]:
    """Up to `count` frames from all through a file, whose length need not be known beforehand."""
    kept, step = [], 1
    for n, frame in enumerate(decode_file(data)):
        if n % step == 0:
            kept.append(frame.pixels(side))
        if len(kept) == 4 * count:
            kept, step = kept[::2], 2 * step
    if not kept:
        raise BadInput("NOT_VIDEO", "the file has no picture track")
    return [
        kept[n] for n in np.linspace(0, len(kept) - 1, min(count, len(kept))).round().astype(int)
    ]
