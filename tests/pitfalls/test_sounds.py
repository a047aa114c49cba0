"""Sound as people have it, through every call that takes sound."""

import io
import itertools
import zipfile

import av
import numpy as np
import pytest

import faces
from ostend import Event, InputError, Pcm, wire
from ostend.inputs import audio_message
from ostend.v1 import lexicon_pb2, lexicon_pb2_grpc, segment_pb2, segment_pb2_grpc
from support import LESSON, RATE, sound_file

DOG, FISH = LESSON / "new/dog.jpg", LESSON / "new/fish.jpg"
CLUSTER = b"\x1f\x43\xb6\x75"


def piped(speech):
    data = bytearray(sound_file(speech))
    for place in (4, data.index(b"data") + 4):
        data[place : place + 4] = b"\xff" * 4
    return bytes(data)


def phone_video(speech):
    times = np.cumsum(np.resize([0.017, 0.05, 0.033], 60)) - 0.017
    frames = [faces.face()] * len(times)
    return faces.video_file(frames, times, speech, sound_from=0.1, turns=1, container="mov")


def webm(speech):
    return sound_file(speech, "webm", "libopus", 48000, live="1", cluster_time_limit="500")


def long_silence(hours):
    """A small file: nothing but zeros, in FLAC."""
    with av.open(file := io.BytesIO(), "w", "matroska") as out:
        stream = out.add_stream("flac", 8000, layout="mono", options={"frame_size": "64000"})
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 64000), np.int16), "s16", "mono")
        frame.sample_rate = 8000
        for n in range(hours * 450):
            frame.pts = 64000 * n
            out.mux(stream.encode(frame))
    return file.getvalue()


GOOD = {
    "24 bits at 96 kHz": lambda speech: sound_file(speech, "wav", "pcm_s24le", 96000),
    "mp3": lambda speech: sound_file(speech, "mp3", "libmp3lame", 44100),
    "m4a": lambda speech: sound_file(speech, "ipod", "aac", 44100),
    "piped": piped,
    "one silent channel": lambda speech: sound_file(np.outer(speech, (0, 1)), "flac", "flac"),
    "one inverted channel": lambda speech: Pcm(np.outer(speech, (1, -1)), RATE),
    "browser": webm,
    "phone video": phone_video,
    "over 4 MiB": lambda speech: sound_file(np.outer(speech, (1, 1)), "wav", "pcm_f64le", 192000),
}
BAD = {
    "EMPTY_AUDIO": lambda _: b"",
    "NOT_AUDIO": lambda _: b"ffconcat version 1.0\nfile own.wav\n",
    "WEBM_FRAGMENT": lambda speech: CLUSTER + webm(speech).split(CLUSTER)[-1],
    "BAD_SAMPLES": lambda speech: Pcm(speech * np.nan, RATE),
    "AUDIO_TOO_LONG": lambda _: long_silence(hours=5),
}


@pytest.fixture(scope="module")
def ways(client, toys, name_of, sayings, speech, tmp_path_factory):
    """Each tells when "dog" begins in a recording, as seen through one call."""
    names, saved = map(str, itertools.count()), tmp_path_factory.mktemp("ways") / "saved"
    dog, clean = sayings["dog"][0], Pcm(speech, RATE)

    def new():
        return client.lexicon(f"pitfall {next(names)}")

    def heard(sound):
        (word,) = toys.listen(sound)
        assert word.word == name_of["dog"]
        return word.start

    def stored(work):
        """What the lexicon has kept is heard."""
        work(lexicon := new())
        lexicon.save(saved)
        lexicon.delete()
        with zipfile.ZipFile(saved) as archive:
            return heard(archive.read([n for n in archive.namelist() if n.endswith(".wav")][-1]))

    def one(results):
        if isinstance(result := next(results), InputError):
            raise result
        return result

    def compared(sound):
        distances = client.compare([sound, clean, dog])
        assert distances[0, 1] < distances[0, 2] / 2
        return 0

    return {
        "phones": lambda sound: client.phones(sound).utterances[0].end,
        "search in it": lambda sound: one(client.search(dog, [sound], 1))[0].start,
        "search for it": lambda sound: one(client.search(sound, [clean], 1))[0].end,
        "compare": compared,
        "listen": heard,
        "which": lambda sound: toys.which(sound, [FISH, DOG]).words[0].start,
        "observe": lambda sound: stored(lambda to: to.observe([Event(sound, DOG)])),
        "observe_event": lambda sound: stored(lambda to: to.observe_event(sound, DOG)),
        "teach": lambda sound: stored(lambda to: to.teach([("it", sound)])),
        "calibrate": lambda sound: stored(
            lambda to: (to.teach([("fish", sayings["fish"][0])]), to.calibrate([sound]))
        ),
        "fusion": lambda sound: client.fusion.consonants(None, sound)[-1].start,
    }


@pytest.fixture(scope="module")
def clean(ways, speech):
    return {name: way(Pcm(speech, RATE)) for name, way in ways.items()}


@pytest.mark.parametrize("kind", GOOD)
def test_every_call_gives_what_it_does_for_the_clean_sound(ways, clean, speech, kind):
    sound = GOOD[kind](speech)
    assert {name: way(sound) for name, way in ways.items()} == pytest.approx(clean, abs=0.041)


@pytest.mark.parametrize("reason", BAD)
def test_every_call_names_the_same_cause(ways, speech, reason):
    sound = BAD[reason](speech)
    for name, way in ways.items():
        with pytest.raises(InputError) as caught:
            way(sound)
        assert (name, caught.value.reason) == (name, reason)


@pytest.mark.parametrize("samples", [0, 10, RATE])
def test_silence_gives_nothing_or_says_so(client, toys, fresh, sayings, samples):
    silence = sound_file(np.zeros(samples)) if samples else Pcm(np.zeros(0), RATE)
    assert toys.listen(silence) == toys.which(silence, [DOG]).words == []
    assert list(toys.listen_live([Pcm(np.zeros(samples), RATE)])) == []
    assert not samples or client.fusion.consonants(None, silence) == []
    assert all(match.score < 0.3 for match in next(client.search(sayings["dog"][0], [silence])))
    for refused in (
        lambda: client.search(silence, []),
        lambda: client.compare([silence, silence]),
        lambda: fresh.teach([("it", silence)]),
    ):
        with pytest.raises(InputError, match="speech"):
            refused()


@pytest.mark.parametrize("sizes", [[1], [0, 333, 0, 1, 4001]], ids=["single bytes", "odd"])
def test_live_sound_may_be_cut_anywhere(channel, toys, sayings, speech, sizes):
    pcm = np.outer(speech[: 2 * RATE], (20_000, -20_000)).astype("<i2").tobytes()
    edges = itertools.takewhile(len(pcm).__gt__, itertools.accumulate(itertools.cycle(sizes)))
    cuts = [0, *itertools.islice(edges, 1500), len(pcm)]
    pieces, layout = [pcm[a:b] for a, b in itertools.pairwise(cuts)], {"channels": 2}
    queries = {
        "speech": [{"audio": audio_message(sayings["dog"][0])}],
        "queries": [{"max_distance": 0.4}],
    }

    def times(call, request, config, found):
        def stream(parts):
            replies = call(iter([request(config=config), *(request(audio=p) for p in parts)]))
            return [wire.seconds(item.start) for reply in replies for item in found(reply)]

        return stream([pcm]), stream(pieces)

    for whole, cut in (
        times(
            lexicon_pb2_grpc.LexiconServiceStub(channel).StreamingListen,
            lexicon_pb2.StreamingListenRequest,
            {"lexicon": toys.name, "format": layout},
            lambda reply: [reply.word],
        ),
        times(
            segment_pb2_grpc.SegmentServiceStub(channel).StreamingSearch,
            segment_pb2.StreamingSearchRequest,
            {"queries": queries, "format": layout},
            lambda reply: reply.matches,
        ),
    ):
        assert whole and cut == whole
