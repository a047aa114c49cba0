"""Audio as people save it gives the phones of the clean recording, or an error with the cause."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from ostend import InputError, Pcm
from ostend_services.errors import OverLimit
from ostend_services.media import audio
from support import RATE, sound_file


@pytest.fixture(scope="module")
def same_as_clean(client, speech):
    def spoken(recording):
        return [phone for phone in client.phones(recording).phones if phone.phone != "SIL"]

    clean = spoken(Pcm(speech, RATE))

    def check(recording, slips=0.1, late=0):
        heard = spoken(recording)
        symbols = [[p.phone for p in phones] for phones in (clean, heard)]
        assert Levenshtein.distance(*symbols) <= slips * len(clean)
        blocks = Levenshtein.opcodes(*symbols).as_matching_blocks()
        shifts = [
            heard[b.b + n].start - clean[b.a + n].start for b in blocks for n in range(b.size)
        ]
        assert np.quantile(np.abs(np.subtract(shifts, late)), 0.8) <= 0.0201

    return check


@pytest.mark.parametrize(
    "container, codec, rate, slips",
    [
        ("wav", "pcm_s16le", 16000, 0.05),
        ("wav", "pcm_s24le", 48000, 0.1),
        ("wav", "pcm_s32le", 96000, 0.1),
        ("wav", "pcm_f32le", 44100, 0.1),
        ("flac", "flac", 22050, 0.1),
        ("wav", "pcm_u8", 16000, 0.25),
        ("mp3", "libmp3lame", 44100, 0.2),
        ("ipod", "aac", 44100, 0.2),
        ("ogg", "libopus", 48000, 0.2),
        ("wav", "pcm_s16le", 8000, 0.35),
        ("wav", "pcm_mulaw", 8000, 0.35),
    ],
)
def test_every_format(same_as_clean, speech, container, codec, rate, slips):
    same_as_clean(sound_file(speech, container, codec, rate), slips)


@pytest.mark.parametrize("size", [b"\xff\xff\xff\xff", b"\0\0\0\0"])
def test_a_wav_from_a_pipe_is_read_to_its_end(same_as_clean, speech, size):
    data = bytearray(sound_file(speech))
    for place in (4, data.index(b"data") + 4):
        data[place : place + 4] = size
    same_as_clean(bytes(data))


@pytest.mark.parametrize("gains", [(0, 1), (1, 0), (1, -1), (-0.5, 1)])
def test_speech_survives_a_silent_or_inverted_channel(same_as_clean, speech, gains):
    same_as_clean(sound_file(np.outer(speech, gains)))


@pytest.mark.parametrize("gain", [1e-3, 30])
def test_the_level_does_not_matter(same_as_clean, speech, gain):
    same_as_clean(Pcm(speech * gain, RATE))


def test_a_browsers_webm_and_its_fragments(client, same_as_clean, speech):
    data = sound_file(speech, "webm", "libopus", 48000, live="1", cluster_time_limit="500")
    same_as_clean(data, 0.2)
    with pytest.raises(InputError, match="WebM fragment"):
        client.phones(data[data.rindex(b"\x1f\x43\xb6\x75") :])


def video(speech, late):
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as out:
        pictures = out.add_stream("mpeg4", 30, width=32, height=32)
        if speech is not None:
            sound = out.add_stream("aac", RATE, layout="mono")
            frame = av.AudioFrame.from_ndarray(speech[None], "flt", "mono")
            frame.sample_rate, frame.time_base = RATE, Fraction(1, RATE)
            frame.pts = round(late * RATE)
            out.mux([*sound.encode(frame), *sound.encode(None)])
        for _ in range(30):
            out.mux(pictures.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        out.mux(pictures.encode(None))
    return file.getvalue()


@pytest.mark.parametrize("late", [0, 0.5])
def test_a_videos_sound_keeps_the_videos_time(same_as_clean, speech, late):
    same_as_clean(video(speech, late), 0.2, late)


@pytest.mark.parametrize(
    "recording, reason",
    [
        (b"", "EMPTY_AUDIO"),
        (b"Dear diary, " * 100, "NOT_AUDIO"),
        (video(None, 0), "NO_SOUND_TRACK"),
        (Pcm(np.array([0, np.nan]), RATE), "BAD_SAMPLES"),
        (Pcm(np.zeros(100), 16), "BAD_SAMPLE_RATE"),
        (Pcm(np.zeros((2, 16000)), RATE), "BAD_CHANNELS"),
        (Pcm(np.zeros(100, np.int64), RATE), "BAD_PCM"),
        (np.zeros(100), "BAD_PCM"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_audio_names_its_cause(client, recording, reason):
    with pytest.raises(InputError) as caught:
        client.phones(recording)
    assert caught.value.reason == reason


@pytest.mark.parametrize(
    "text",
    ["ffconcat version 1.0\nfile {}\n", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{}\n"],
)
def test_a_playlist_is_not_followed(client, speech, tmp_path, monkeypatch, text):
    (tmp_path / "own.wav").write_bytes(sound_file(speech))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="not audio"):
        client.phones(text.format("own.wav").encode())


def test_the_limit_is_on_the_decoded_length_and_stops_the_decoding():
    decoded = 0
    with pytest.raises(OverLimit):
        for block in audio.decode_file(sound_file(np.zeros(60 * RATE), "flac", "flac"), 5):
            decoded += len(block)
    assert decoded <= 5 * RATE


def test_tags_that_are_not_utf_8_are_passed_over(same_as_clean, speech):
    data = sound_file(speech)
    assert b"Lavf" in data
    same_as_clean(data.replace(b"Lavf", b"L\xe9\xffv"))


def test_a_header_that_claims_days_is_not_believed(same_as_clean, speech):
    data = bytearray(sound_file(speech, "flac", "flac"))
    data[21:26] = bytes([data[21] | 15]) + b"\xff" * 4  # Its count of samples.
    same_as_clean(bytes(data))
