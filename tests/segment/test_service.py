import numpy as np
import pytest

from ostend import wire
from ostend.inputs import audio_message
from ostend.v1 import common_pb2, segment_pb2_grpc
from ostend.v1 import segment_pb2 as pb
from ostend.v1.phoneme_pb2 import RecognizeRequest
from ostend.v1.phoneme_pb2_grpc import PhonemeServiceStub
from ostend_services.runtime.messages import digest_of
from support import DOG_SENTENCE, FISH_SENTENCE, NO_NAME_SENTENCE, RATE, ostend, refused, sound_file


@pytest.fixture(scope="module")
def stub(channel):
    return segment_pb2_grpc.SegmentServiceStub(channel)


def plain(samples):
    return {"audio": {"file": sound_file(samples)}}


def span(speech, start, end):
    return pb.Segment(speech=speech, start=wire.duration(start), end=wire.duration(end))


def features(model_id="m", frames=10, value=0.1):
    embeddings, speech = wire.pack(np.full((frames, 4), value)), wire.pack(np.ones(frames))
    return common_pb2.SpeechFeatures(model_id=model_id, embeddings=embeddings, speech=speech)


def test_search_takes_plain_audio(stub, speech):
    late, other = np.pad(speech, (RATE, 0)), {"audio": {"file": NO_NAME_SENTENCE.read_bytes()}}
    request = pb.SearchRequest(
        speech=[plain(speech), plain(late), other], queries=[span(0, 1.4, 1.9)], recordings=[1, 2]
    )
    reply = stub.Search(request)
    assert wire.unpack(reply.pairs).tolist() == [[0, 0], [0, 1]]
    assert wire.unpack(reply.seconds)[0] == pytest.approx([2.4, 2.9], abs=0.021)
    assert wire.unpack(reply.distances)[0] < 0.1 < 0.5 < wire.unpack(reply.distances)[1]


def test_recurrences_and_alignment_follow_a_shift(stub, speech):
    both = [plain(speech), plain(np.pad(speech, (RATE, 0)))]
    reply = stub.FindRecurrences(
        pb.FindRecurrencesRequest(speech=both, pairs=wire.pack([[0, 1]], "<i4"))
    )
    start, end, *shifted = wire.unpack(reply.seconds)[0]
    assert end - start > 1.5 and shifted == pytest.approx([start + 1, end + 1], abs=0.05)

    members = [span(0, 1, 1.5), span(1, 2, 2.5)]
    group = pb.AlignGroup(template=members[0], members=members, context=wire.duration(0.2))
    (found,) = stub.Align(pb.AlignRequest(speech=both, groups=[group])).alignments
    expected = np.linspace([0.8, 1.8], [1.7, 2.7], 46).T
    assert wire.unpack(found.seconds) == pytest.approx(expected, abs=0.021)
    assert wire.unpack(found.agreement).mean() > 0.9


def test_rivals_turn_the_average_away_from_what_they_share(stub):
    def speech(vector):
        embeddings, spoken = wire.pack(np.tile(vector, (5, 1))), wire.pack(np.ones(5))
        return {"features": {"model_id": "m", "embeddings": embeddings, "speech": spoken}}

    group = {"template": {}, "members": [{}], "rivals": [{"speech": 1}]}
    reply = stub.Align(pb.AlignRequest(speech=[speech([0.6, 0.8]), speech([1, 0])], groups=[group]))
    expected = np.tile([0.1, 0.8], (5, 1)) / np.hypot(0.1, 0.8)
    assert wire.unpack(reply.alignments[0].average.embeddings) == pytest.approx(expected, abs=1e-3)


def test_features_can_be_named_by_digest_once_sent(stub):
    sent = features("digest test")

    def search(item):
        return stub.Search(pb.SearchRequest(speech=[item], queries=[{}], recordings=[0]))

    with refused("FAILED_PRECONDITION", "FEATURES_NOT_CACHED"):
        search({"digest": digest_of(sent)})
    assert search({"features": sent}) == search({"digest": digest_of(sent)})


@pytest.mark.parametrize(
    "speech, query, code, reason",
    [
        ([features("a"), features("b")], {}, "FAILED_PRECONDITION", "MODEL_MISMATCH"),
        ([features(value=np.nan)], {}, "INVALID_ARGUMENT", "BAD_TENSOR"),
        ([features(frames=0)], {}, "INVALID_ARGUMENT", "NO_SPEECH"),
        ([features(frames=2)], {}, "INVALID_ARGUMENT", "TOO_SHORT"),
        ([features(frames=2000)], {}, "RESOURCE_EXHAUSTED", "AUDIO_TOO_LONG"),
        ([features()], span(0, 0, 9), "INVALID_ARGUMENT", "BAD_SPAN"),
        ([features()], {"speech": 1}, "INVALID_ARGUMENT", "BAD_INDEX"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_query_is_refused(stub, speech, query, code, reason):
    items = [{"features": item} for item in speech]
    with refused(code, reason):
        stub.Search(pb.SearchRequest(speech=items, queries=[query], recordings=[0]))


def test_a_silent_query_is_refused(stub):
    with refused("INVALID_ARGUMENT", "NO_SPEECH"):
        stub.Search(pb.SearchRequest(speech=[plain(np.zeros(RATE))], queries=[{}], recordings=[0]))


@pytest.mark.parametrize("distance", ["warped", "hmm", "edit"])
def test_each_distance_is_symmetric_and_puts_sayings_of_a_word_together(client, sayings, distance):
    found = client.compare([*sayings["umbrella"][:2], *sayings["fish"][:2]], distance)
    assert np.array_equal(found, found.T)
    assert not found.diagonal().any()
    assert max(found[0, 1], found[2, 3]) < found[:2, 2:].min()


def test_features_with_detail_and_pairs_give_what_audio_does(client, channel, stub, sayings):
    some, recognize = sayings["dog"][:3], PhonemeServiceStub(channel).Recognize
    speech = [
        pb.Speech(
            features=recognize(
                RecognizeRequest(
                    audio=audio_message(pcm), include_features=True, include_detail=True
                )
            ).features
        )
        for pcm in some
    ]
    request = pb.SegmentServiceCompareRequest(
        speech=speech,
        segments=[{"speech": n} for n in range(3)],
        pairs=wire.pack([[2, 0], [0, 1], [2, 0]], "<i4"),
        distance=pb.DISTANCE_HMM,
    )
    found = wire.unpack(stub.Compare(request).distances)
    assert np.array_equal(found, client.compare(some, "hmm")[[2, 0, 2], [0, 1, 0]])
    request.speech[1].features.ClearField("detail")
    with refused("INVALID_ARGUMENT", "NO_DETAIL"):
        stub.Compare(request)


def test_search_and_compare_commands(address, sayings, tmp_path):
    for name, samples in ("fish", sayings["fish"][0].samples), ("hush", np.zeros(16_000)):
        (tmp_path / name).write_bytes(sound_file(samples))
    options = {"cwd": tmp_path, "OSTEND_SERVER": address}
    run = ostend("search", "fish", FISH_SENTENCE, "gone", DOG_SENTENCE, "--json", **options)
    with_it, gone, without = run.lines
    assert (run.status, gone["reason"], len(with_it["matches"])) == (1, "NO_FILE", 3)
    assert with_it["matches"][0]["score"] > 0.7 > without["matches"][0]["score"]
    assert ostend("compare", "fish", "fish", "--json", **options).lines[0]["distance"] < 1e-3
    for command in ("search", "compare"):
        run = ostend(command, "hush", "fish", **options)
        assert (run.status, run.err) == (1, "ostend: hush: no speech is heard in the query\n")


def test_a_very_wide_live_query_is_refused_before_it_is_laid_out(channel):
    speech = [{"features": wire.features("m", np.zeros((3, 2000)), np.ones(3))}]
    request = pb.StreamingSearchRequest(config={"queries": {"speech": speech, "queries": [{}]}})
    with refused("RESOURCE_EXHAUSTED", "TOO_MANY"):
        list(segment_pb2_grpc.SegmentServiceStub(channel).StreamingSearch(iter([request])))
