"""The default microphone as a stream of samples."""

import queue
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from ostend.errors import OstendError
from ostend.inputs import Pcm

DEAD_SECONDS = 3
_CHUNK_SECONDS = 0.04
_REMEDY = "check that it is plugged in, not muted, and that this program may use it"


def record(stop: threading.Event) -> Iterator[Pcm]:
    """Chunks at the device's own rate until `stop` is set."""
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        message = f"a microphone needs sounddevice and PortAudio (libportaudio2 on Debian): {error}"
        raise OstendError("NO_MICROPHONE", message) from None
    arrived: queue.SimpleQueue[np.ndarray] = queue.SimpleQueue()

    def keep(samples: np.ndarray, *_: Any) -> None:
        arrived.put(samples.copy())

    try:
        device = sounddevice.query_devices(kind="input")
        rate = round(device["default_samplerate"])
        channels = min(2, device["max_input_channels"])  # Some interfaces use only the second.
        size = round(_CHUNK_SECONDS * rate)
        with sounddevice.InputStream(rate, size, channels=channels, dtype="int16", callback=keep):
            yield from _alive(arrived, rate, stop)
    except sounddevice.PortAudioError as error:
        raise OstendError(
            "NO_MICROPHONE", f"no microphone can be opened ({error}); {_REMEDY}"
        ) from None


def _alive(
    arrived: "queue.SimpleQueue[np.ndarray]", rate: int, stop: threading.Event
) -> Iterator[Pcm]:
    """A live microphone has some noise. Once it has shown that, muting it is the user's affair."""
    flat, lived = 0, False
    while not stop.is_set():
        try:
            samples = arrived.get(timeout=DEAD_SECONDS)
        except queue.Empty:
            raise OstendError("DEAD_MICROPHONE", f"the microphone has stopped; {_REMEDY}") from None
        lived, flat = lived or bool((samples != samples[0]).any()), flat + len(samples)
        if not lived and flat >= DEAD_SECONDS * rate:
            raise OstendError("DEAD_MICROPHONE", f"the microphone gives only silence; {_REMEDY}")
        yield Pcm(samples, rate)
