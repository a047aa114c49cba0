"""Every RPC is sent good requests that have been spoiled at random, and must refuse or answer."""

import importlib
import os
import random
import resource
import sys

import grpc
import numpy as np
import pytest
from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor as Field

import faces
from ostend import Client, wire
from ostend.reaching import SERVICES
from support import DOG_SENTENCE, LESSON, image_file, polygon, serving, sound_file, spoiled_bytes

ROUNDS = int(os.environ.get("OSTEND_ROUNDS", 25))
METHODS = {
    f"{name}.{method.name}": method
    for name in SERVICES
    for service in importlib.import_module(
        f"ostend.v1.{name}_pb2"
    ).DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
NUMBERS = [0, 1, -1, 2, 7, 1000, 2**31 - 1, -(2**31)]
FLOATS = [0, -1, 1e-30, 0.5, 1e30, float("nan"), float("inf"), -float("inf")]
TEXTS = ["", " ", "x" * 5000, "\0", "../x", "'; --", "語", "paper", "given", "dog", "small"]


@pytest.fixture(scope="module")
def target(tmp_path_factory, speech):
    """A server under a cap on memory, and a good request or stream for each of its methods."""
    home = tmp_path_factory.mktemp("hostile")
    with (
        serving("--home", home, log=home / "log") as (process, entry),
        Client(entry["address"]) as client,
    ):
        if sys.platform == "linux":
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        client.lexicon("x").teach([("dog", DOG_SENTENCE, [polygon()])])
        client.lexicon("x").observe_event(DOG_SENTENCE, polygon())
        client.lexicon("x").save(home / "x")
        with wire.connect(entry["address"]) as channel:
            yield channel, client, good(speech[8000:20_000], (home / "x").read_bytes())


def good(samples, exported):
    rng, video = np.random.default_rng(0), faces.clip("p", 0, times=np.arange(0.5, 0.9, 0.04))
    pcm, half = samples.astype("<f4").tobytes(), wire.duration(0.5)
    layout = {"sample_type": 2, "sample_rate_hz": 16_000, "channels": 1}
    sounds = [
        {"file": sound_file(samples, "flac", "flac")},
        {"pcm": {"data": pcm, "format": layout}},
    ]
    picture = {"file": image_file(polygon()), "box": {"x": 1, "y": 1, "width": 230, "height": 230}}
    raw = {"pixels": {"data": polygon()[::4, ::4].tobytes(), "width": 60, "height": 60}}
    features = wire.features("m", rng.uniform(-0.3, 0.3, (30, 8)), np.ones(30))
    features.detail.posteriors.CopyFrom(wire.pack(rng.dirichlet(np.ones(4), 60)))
    features.detail.path.CopyFrom(wire.pack([[1, 0, 20], [2, 20, 40], [3, 40, 60]], "<i4"))
    features.detail.stay.CopyFrom(wire.pack([0.8] * 4))
    speech, part = [{"features": features}] * 2, {"speech": 1, "start": {}, "end": half}
    pairs, vectors = wire.pack([[0, 1]], "<i4"), wire.pack(rng.uniform(0, 0.5, (4, 4)), "<f2")
    views = {"features": {"model_id": "m", "shape": vectors, "colour": vectors}, "sizes": [1, 3]}
    queries = {"speech": [{"audio": sounds[0]}], "queries": [{"id": "a", "max_distance": 0.4}]}
    tokens = [
        {
            "label": "ab"[n % 2],
            "audio_features": wire.pack([n % 2]),
            "video_features": wire.pack([n]),
        }
        for n in range(16)
    ]
    clips = [{"clip": {"tokens": tokens}}, {"commit": {}}]
    x, dog, when = {"lexicon": "x"}, {"lexicon": "x", "word": "dog"}, {"seconds": 5}
    event = {"start": {}, "end": half, "pictures": [0], "time": when}
    return {
        "phoneme.Recognize": {"audio": sounds[1], "include_features": True, "include_detail": True},
        "phoneme.StreamingRecognize": [{"config": {"format": layout}}, {"audio": pcm}],
        "segment.Search": {"speech": speech, "queries": [part], "recordings": [0]},
        "segment.StreamingSearch": [
            {"config": {"format": layout, "queries": queries}},
            {"audio": pcm},
        ],
        "segment.Compare": {
            "speech": speech,
            "segments": [part, {}],
            "pairs": pairs,
            "distance": 2,
        },
        "segment.FindRecurrences": {"speech": speech, "pairs": pairs, "distance": 2},
        "segment.Align": {"speech": speech, "groups": [{"members": [part, {}], "rivals": [{}]}]},
        "shape.Encode": {"images": [picture, raw], "videos": [video], "include_mask": True},
        "shape.Compare": {"queries": views, "references": views, "nearest": 1},
        "lexicon.Observe": [
            {"begin": "y"},
            {"picture": {"image": picture}},
            {"recording": {"audio": sounds[0], "events": [event]}},
            {"commit": {}},
        ],
        "lexicon.ObserveEvent": {
            "lexicon": "z",
            "recording": {"audio": sounds[1]},
            "pictures": [{"image": raw}],
            "time": when,
        },
        "lexicon.Teach": {
            "lexicon": "w",
            "examples": [{"word": "a", "audio": sounds[1], "pictures": [{"image": raw}]}],
        },
        "lexicon.Listen": x | {"audio": sounds[0], "words": ["dog"]},
        "lexicon.StreamingListen": [{"config": x | {"format": layout}}, {"audio": pcm}],
        "lexicon.Calibrate": dog | {"recordings": [{"audio": sounds[1]}], "clear": True},
        "lexicon.Look": x | {"images": [picture, raw], "include_sounds": True},
        "lexicon.Which": x | {"audio": sounds[0], "images": [picture]},
        "lexicon.GetWord": dog,
        "lexicon.BatchGetWords": x | {"words": ["dog", "cat"]},
        "lexicon.UpdateWord": dog | {"threshold": 0.5},
        "lexicon.DeleteEvents": x | {"until": when},
        "lexicon.Import": [{"begin": "imported"}, {"data": exported}, {"commit": {}}],
        **{f"lexicon.{name}": x for name in ("Learn", "GetLearning", "ListWords", "Export")},
        "fusion.Train": [{"begin": {"model": "m", "system": "late", "replace": True}}, *clips],
        "fusion.Evaluate": [{"begin": {"systems": ["late"], "folds": 2, "repeats": 1}}, *clips],
        "fusion.Classify": {"clip": {"video": video, "tokens": [{"start": {}, "end": half}]}},
        "fusion.Fuse": {
            "labels": list("pbtd"),
            "audio": vectors,
            "video": vectors,
            "snr_db": [0] * 4,
        },
    }


def spoil(message, rng):
    if not (fields := list(message.DESCRIPTOR.fields)):
        return
    field = rng.choice(fields + 3 * [field for field, _ in message.ListFields()])
    value = getattr(message, field.name)

    def other(old):
        if field.type == Field.TYPE_BYTES:
            return spoiled_bytes(old or b"", rng)
        choices = {Field.CPPTYPE_STRING: TEXTS, Field.CPPTYPE_BOOL: [False, True]}
        floating = field.cpp_type in (Field.CPPTYPE_FLOAT, Field.CPPTYPE_DOUBLE)
        return rng.choice(choices.get(field.cpp_type, FLOATS if floating else NUMBERS))

    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif not field.is_repeated:
        spoil(value, rng) if field.message_type else setattr(message, field.name, other(value))
    elif field.message_type:
        spoil(rng.choice(value) if value and rng.random() < 0.9 else value.add(), rng)
    elif value and rng.random() < 0.7:
        n = rng.randrange(len(value))
        value[n] = other(value[n])
    else:
        value.append(other(None))


def outcome(channel, method, requests):
    sides = ("stream" if s else "unary" for s in (method.client_streaming, method.server_streaming))
    call = getattr(channel, "_".join(sides))(
        f"/{method.containing_service.full_name}/{method.name}"
    )
    data = [request.SerializeToString() for request in requests]
    try:
        reply = call(iter(data) if method.client_streaming else data[0], timeout=60)
        list(reply)
    except grpc.RpcError as error:
        return error.code().name, wire.reason_of(error)
    return "OK", "OK"


def test_a_long_file_with_a_query_that_points_nowhere(target):
    method, file = METHODS["segment.Search"], sound_file(np.zeros(600_000))
    request = message_factory.GetMessageClass(method.input_type)(
        speech=[{"audio": {"file": file}}], queries=[{"speech": 7}], recordings=[0]
    )
    assert outcome(target[0], method, [request]) == ("INVALID_ARGUMENT", "BAD_INDEX")


@pytest.mark.parametrize("name", METHODS)
def test_a_spoiled_request_is_refused_or_answered(target, name):
    (channel, client, examples), method = target, METHODS[name]
    kind, example = message_factory.GetMessageClass(method.input_type), examples.get(name, {})
    for seed in range(ROUNDS + 1):
        rng = random.Random(f"{name} {seed}")
        requests = [kind(**one) for one in (example if isinstance(example, list) else [example])]
        for _ in range(rng.choice([1, 1, 2, 3]) if seed else 0):
            spoil(rng.choice(requests), rng)
        for part in [requests[0], *(value for _, value in requests[0].ListFields())]:
            if seed % 2 and hasattr(part, "skip_bad"):
                part.skip_bad = True
        code, reason = outcome(channel, method, requests)
        assert reason and code not in ("INTERNAL", "UNKNOWN", "UNAVAILABLE"), (seed, code, reason)
        assert seed or name not in examples or code == "OK", reason
        if name == "lexicon.Import" and "imported" in [one.name for one in client.lexicons()]:
            client.lexicon("imported").delete()
    assert client.lexicon("x").look(LESSON / "new/dog.jpg") == []
