import json
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from ostend import Client, OstendError, Pcm
from ostend.v1 import phoneme_pb2 as pb
from ostend.v1 import phoneme_pb2_grpc
from ostend_services.media import audio
from ostend_services.phoneme.model import BUNDLED, Model
from ostend_services.phoneme.recognizer import Recognizer
from support import FISH_SENTENCE, RATE, refused, samples_of, sound_file

DOG_PHONES = "Y EH S T ER D EY AH D AO G S AE T AH N D ER M AY CH EH R"


@pytest.fixture(scope="module")
def stub(channel):
    return phoneme_pb2_grpc.PhonemeServiceStub(channel)


def whole(stub, data, **layout):
    return list(
        stub.Recognize(pb.RecognizeRequest(audio={"pcm": {"data": data, "format": layout}})).phones
    )


def streamed(stub, data, sizes, **layout):
    def requests():
        yield pb.StreamingRecognizeRequest(config={"format": layout})
        start = 0
        for size in sizes:
            yield pb.StreamingRecognizeRequest(audio=data[start : start + size])
            start += size
        yield pb.StreamingRecognizeRequest(audio=data[start:])

    return [phone for reply in stub.StreamingRecognize(requests()) for phone in reply.phones]


@pytest.mark.parametrize("model, most", [("default", 0.25), ("paper", 0.7)])
def test_a_sentence_is_recognised(client, speech, model, most):
    heard = client.phones(Pcm(speech, RATE), model=model)
    spoken = [p.phone for p in heard.phones if p.phone != "SIL"]
    assert Levenshtein.normalized_distance(spoken, DOG_PHONES.split()) <= most
    assert [p.start for p in heard.phones] == [0, *(p.end for p in heard.phones[:-1])]
    assert heard.phones[-1].end == pytest.approx(len(speech) / RATE, abs=0.01)
    for phone in heard.phones:
        assert 0 < phone.confidence + sum(a.confidence for a in phone.alternatives) <= 1.005


@pytest.mark.parametrize("layout", [{}, {"sample_rate_hz": 44100, "channels": 2}])
@pytest.mark.parametrize(
    "sizes",
    [[0, 1, 0, 333, 7] * 80, [1] * 2000, [640] * 100, [20_001]],
    ids=["odd", "bytes", "20ms", "two"],
)
def test_chunking_changes_nothing(stub, speech, sizes, layout):
    wav = sound_file(
        np.outer(speech, [1, -0.5][: layout.get("channels", 1)]),
        rate=layout.get("sample_rate_hz", RATE),
    )
    data = wav[wav.index(b"data") + 8 :]
    assert streamed(stub, data, sizes, **layout) == whole(stub, data, **layout)


def test_other_streams_change_nothing(stub, speech):
    sounds = [speech, samples_of(FISH_SENTENCE), speech[::-1] * 0.01, np.sign(speech)] * 3
    recordings = [audio.to_int16(sound).tobytes() for sound in sounds]
    with ThreadPoolExecutor(len(sounds)) as pool:
        together = list(pool.map(lambda data: streamed(stub, data, [2560] * 30), recordings))
    assert together == [whole(stub, data) for data in recordings]


def test_a_stream_gives_guesses_and_utterance_events(client, speech, monkeypatch):
    monkeypatch.setattr("ostend_services.runtime.messages._JOINED_BYTES", 0)  # As if it were live.
    twice = np.concatenate([speech, np.zeros(RATE, np.float32), speech])
    chunks = (Pcm(chunk, RATE) for chunk in np.split(twice, range(640, len(twice), 640)))
    updates = list(client.stream_phones(chunks, interim=True))
    events = [(update.received, u) for update in updates for u in update.utterances]
    assert [u.end is None for _, u in events] == [True, False, True, False]
    assert [u for _, u in events[1::2]] == client.phones(Pcm(twice, RATE)).utterances
    assert events[1][0] < events[2][1].start  # The first has ended before the second is spoken.
    for update in updates[10:-1]:
        assert update.received - update.interim[-1].end <= 0.2


def test_speech_that_ends_on_its_last_phone_keeps_it(client, speech):
    hiss = [p for p in client.phones(Pcm(speech, RATE)).phones if p.phone == "S"][-1]
    last = client.phones(Pcm(speech[: round(hiss.end * RATE)], RATE)).phones[-1]
    assert last.phone in ("S", "Z") and last.end == hiss.end


@pytest.mark.parametrize("length", [0, 1, 159, 160, 400, 3 * RATE])
def test_next_to_nothing_gives_no_speech(client, length):
    analysis = client.analyse(Pcm(np.zeros(length), RATE))
    assert {p.phone for p in analysis.recognition.phones} <= {"SIL"}
    assert analysis.recognition.utterances == []
    assert len(analysis.posteriors) == len(analysis.spectrogram) == length // 160
    assert np.allclose(analysis.posteriors.sum(axis=1), 1, atol=1e-3)


def test_a_long_vowel_and_a_pause_have_their_true_durations(client):
    pitch = 125 - 10 * np.linspace(0, 1, RATE) + 2 * np.sin(np.arange(RATE) * 2 * np.pi * 5 / RATE)
    pulses = np.diff(np.floor(np.cumsum(pitch / RATE)), prepend=0)
    hz = np.fft.rfftfreq(RATE, 1 / RATE)
    tract = np.prod([f**2 / (f**2 - hz**2 + 90j * hz) for f in (280, 2250, 2900, 3500)], axis=0)
    vowel = np.fft.irfft(np.fft.rfft(pulses) * tract / (1 + 1j * hz / 200))
    sound = np.concatenate([np.zeros(RATE // 2), vowel / np.abs(vowel).max(), np.zeros(2 * RATE)])
    heard = client.phones(Pcm(sound + np.random.default_rng(0).normal(0, 1e-3, len(sound)), RATE))
    (utterance,) = heard.utterances
    assert (utterance.start, utterance.end) == pytest.approx((0.5, 1.5), abs=0.08)
    assert max(p.end - p.start for p in heard.phones if p.phone == "IY") > 0.7
    assert heard.phones[-1].phone == "SIL"


def test_a_long_file_is_streamed_and_gives_the_same_result(client, stub, speech):
    long = np.tile(speech, 1 + 140 * RATE // len(speech))
    data = audio.to_int16(long).tobytes()
    assert len(data) > 4 << 20
    heard = client.phones(sound_file(long))
    assert [p.phone for p in heard.phones] == [p.phone for p in whole(stub, data)]
    assert heard.phones[-1].end == pytest.approx(len(long) / RATE, abs=0.01)


def test_memory_is_flat_over_a_long_stream(speech):
    recognizer, sizes = Recognizer(Model(BUNDLED / "default")), []
    quiet = np.zeros(5 * RATE, np.float32)
    tracemalloc.start()
    for sound in [speech, quiet] * 8 + [quiet] * 16 + [speech, quiet]:
        recognizer.push(sound)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes[6:]) < max(sizes[:6]) + 100_000


@pytest.mark.parametrize(
    "messages, reason",
    [
        ([], "NO_CONFIG"),
        ([{"audio": b"00"}], "NO_CONFIG"),
        ([{"config": {}}, {"config": {}}], "SECOND_CONFIG"),
        ([{"config": {}}, {"audio": b"000"}], "BAD_PCM"),
        ([{"config": {"whole_file": True}}, {"audio": b"text"}], "NOT_AUDIO"),
    ],
)
def test_a_bad_stream_is_refused(stub, messages, reason):
    with refused("INVALID_ARGUMENT", reason):
        list(stub.StreamingRecognize(pb.StreamingRecognizeRequest(**m) for m in messages))


def test_a_users_model_is_the_default_and_a_damaged_one_is_named(speech, tmp_path, monkeypatch):
    folder = shutil.copytree(BUNDLED / "paper", tmp_path / "mine")
    monkeypatch.setenv("OSTEND_PHONEME_MODEL", str(folder))
    with Client() as client:
        assert client.phones(Pcm(speech, RATE)) == client.phones(Pcm(speech, RATE), model="paper")
    (folder / "model.json").write_text(json.dumps({"format": 99}))
    with Client() as client, pytest.raises(OstendError, match="format is 99") as caught:
        client.phones(Pcm(speech, RATE))
    assert caught.value.reason == "BAD_MODEL"


def test_serving_imports_no_torch():
    names = ", ".join(
        f"ostend_services.{n}.servicer" for n in ("phoneme", "segment", "shape", "lexicon")
    )
    check = f"import sys, {names}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
