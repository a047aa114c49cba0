"""The sound card is a stand-in; all that lies behind it is real."""

import contextlib
import sys
import threading
import types

import numpy as np
import pytest

from ostend import OstendError, Pcm, microphone
from ostend_services.media.audio import to_int16
from support import RATE


class PortAudioError(Exception):
    pass


@pytest.fixture
def plug_in(monkeypatch):
    def plug_in(samples):
        def query_devices(kind):
            if samples is None:
                raise PortAudioError("Error querying device -1")
            return {"default_samplerate": float(RATE), "max_input_channels": 1}

        def stream(rate, size, channels, dtype, callback):
            for start in range(0, len(samples), size):
                callback(samples[start : start + size, None].astype(dtype), size, None, None)
            return contextlib.nullcontext()

        module = types.SimpleNamespace(
            query_devices=query_devices, InputStream=stream, PortAudioError=PortAudioError
        )
        monkeypatch.setitem(sys.modules, "sounddevice", module)

    monkeypatch.setattr(microphone, "DEAD_SECONDS", 1)
    return plug_in


def test_a_live_microphone_gives_the_phones_of_the_file(client, plug_in, speech):
    plug_in(to_int16(speech))
    stop = threading.Event()

    def until_the_end():
        for count, chunk in enumerate(microphone.record(stop), 1):
            if count * 640 >= len(speech):
                stop.set()
            yield chunk

    heard = [phone for update in client.stream_phones(until_the_end()) for phone in update.phones]
    assert heard == client.phones(Pcm(to_int16(speech), RATE)).phones


@pytest.mark.parametrize(
    "samples, message",
    [
        (None, "no microphone"),
        (np.zeros(2 * RATE), "only silence"),
        (np.arange(999), "has stopped"),
    ],
    ids=["missing", "muted", "unplugged"],
)
def test_a_missing_or_dead_microphone_is_reported(client, plug_in, samples, message):
    plug_in(samples)
    with pytest.raises(OstendError, match=message):
        list(client.stream_phones(microphone.record(threading.Event())))
