import io
import json

import cv2
import numpy as np
import onnxruntime
import pytest
from PIL import Image

import faces
from faces import END, LABELS, SECONDS, START
from ostend import Client, InputError, Mouths, NotFoundError, OstendError, Pcm, Token
from ostend.v1 import fusion_pb2 as pb
from ostend.v1.fusion_pb2_grpc import FusionServiceStub
from ostend_services.fusion import mouth
from ostend_services.media import video
from support import DOG_SENTENCE, RATE, ostend, refused


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("faces"), ["Label;Video;Start (s);End (s)"]
    for n, label in enumerate(LABELS * 6):
        (folder / f"{n}.mkv").write_bytes(faces.clip(label, n))
        rows.append(f"{label};{n}.mkv;0,6;0,8")
    (folder / "tokens.csv").write_text("\n".join(rows), "utf-8-sig")
    return folder


@pytest.fixture(scope="module")
def decide(client, address, folder):
    run = ostend(
        "fusion", "train", folder / "tokens.csv", "-m", "faces", "--json", "--server", address
    )
    assert [(m["tokens"], m["unseen_tokens"], m["labels"]) for m in run.lines] == [
        (24, 0, sorted(LABELS))
    ]

    def decide(clip, start=START, end=END, **more):
        return next(client.fusion.classify([Token(clip, start, end, **more)], "faces"))

    return decide


def test_bad_clips_and_rows_are_skipped_when_asked(client, address, folder):
    (folder / "notes.mkv").write_text("words")
    bad = ["p;gone.mkv;0,6;0,8", "p;notes.mkv;0,6;0,8", "p;0.mkv;7;8"]
    table = folder / "some bad.csv"
    table.write_text("\n".join([(folder / "tokens.csv").read_text("utf-8"), *bad]), "utf-8")
    words = ("fusion", "train", table, "-m", "skipped", "--system=late", "--server", address)
    assert ostend(*words).status == 1 and "skipped" not in [m.name for m in client.fusion.models()]
    run = ostend(*words, "--skip-bad", "--json")
    *errors, model = run.lines
    assert [error["reason"] for error in errors] == ["NO_FILE", "BAD_SPAN", "NOT_VIDEO"]
    assert (run.status, model["tokens"]) == (1, 24)
    client.fusion.delete("skipped")


def noisy(label, snr_db):
    rng = np.random.default_rng(7)
    hiss = rng.standard_normal(round(SECONDS * RATE)) * 0.1414 * 10 ** (-snr_db / 20)
    return Pcm(faces.sound(label, rng) + hiss, RATE)


def vectors(count=40):
    rng = np.random.default_rng(0)
    return [
        Token(
            label=["stop", "=go()"][n % 2],
            audio_features=rng.normal(300 * (n % 2), 100, 6),
            video_features=rng.normal(3 * (n % 2), 1, 3),
        )
        for n in range(count)
    ]


@pytest.mark.parametrize("label", LABELS)
def test_sound_and_lips_decide_together(decide, label):
    decision = decide(faces.clip(label, 100))
    assert (decision.label, decision.audio_label) == (label, label)
    assert (decision.video_label in "pb") == (label in "pb")
    assert decision.features["place"].value == ("labial" if label in "pb" else "alveolar")
    assert sum(decision.probabilities.values()) == pytest.approx(1, abs=1e-3)


def test_noise_is_noticed_and_moves_the_weight(decide):
    quiet, loud = (decide(faces.clip("p", 100), audio=noisy("p", snr)) for snr in (20, 0))
    assert (quiet.snr_db, loud.snr_db) == pytest.approx((20, 0), abs=2)
    assert loud.audio_weight < quiet.audio_weight
    assert loud.video_weight == quiet.video_weight


@pytest.mark.parametrize(
    "change",
    [lambda f, _: cv2.GaussianBlur(f, (0, 0), 3.5), lambda f, _: f // 8, lambda f, _: faces.face()],
    ids=["blurred", "dark", "frozen"],
)
def test_a_poor_picture_counts_for_less(decide, change):
    poor = decide(faces.clip("t", 100, change=change))
    assert poor.label == "t"
    assert poor.video_weight < 0.7 * decide(faces.clip("t", 100)).video_weight


@pytest.mark.parametrize(
    "options",
    [
        {"times": np.arange(0, SECONDS, 1 / 30)},
        {"times": np.arange(0, SECONDS, 1 / 60)},
        {"times": np.cumsum(np.resize([0.017, 0.05, 0.033, 0.066], 34)) - 0.017},
        {"turns": 1, "container": "mov"},
        {"turns": 2, "container": "mov"},
        {"turns": 3, "container": "mov"},
        {"sound_from": 0.4},
        {"change": lambda frame, _: cv2.resize(frame, (1350, 1080), interpolation=cv2.INTER_CUBIC)},
    ],
    ids=["30", "60", "variable", "90", "180", "270", "late sound", "1080"],
)
def test_phone_video(decide, options):
    plain, other = decide(faces.clip("b", 100)), decide(faces.clip("b", 100, **options))
    assert (other.label, other.audio_label) == ("b", "b")
    assert other.video_label in "pb"
    assert other.video_weight > 0.2 * plain.video_weight
    data = faces.clip("b", 100, **options)
    mouths = mouth.track(video.decode_file(data), lambda _: True)
    widest = mouths.seconds[mouths.crops[:, 10:22, 18:30].mean(axis=(1, 2, 3)).argmin()]
    assert widest == pytest.approx((START + END) / 2, abs=0.035)


def test_a_missing_stream_is_left_out_and_named(decide):
    def gone(first, last):
        return faces.clip("d", 100, change=lambda f, t: f * 0 if first <= t < last else f)

    for unseen in (decide(gone(0, 9)), decide(gone(0.5, 9)), decide(None, audio=noisy("d", 30))):
        assert (unseen.label, unseen.video_label, unseen.video_weight) == ("d", None, 0)
    assert decide(gone(0, 0.2)).video_label in "td"
    mute = faces.clip("d", 100, silent=True)
    for unheard in (decide(mute), decide(mute, audio=Pcm(np.zeros(2 * RATE), RATE))):
        assert (unheard.audio_label, unheard.snr_db, unheard.audio_weight) == (None, None, 0)
        assert unheard.label in "td"
    assert decide(faces.clip("d", 1, change=lambda f, _: f * 0, silent=True)).reason == "NO_STREAMS"


def test_crops_serve_in_place_of_video(decide):
    clip = faces.clip("t", 100)
    crops = Mouths(list(mouth.track(video.decode_file(clip), lambda _: True).crops))
    given = decide(crops, audio=clip)
    assert given.probabilities == pytest.approx(decide(clip).probabilities, abs=1e-3)


def test_without_a_span_the_speech_is_found(decide):
    decision = decide(faces.clip("t", 100), None, None)
    assert (decision.start, decision.end) == pytest.approx((START, END), abs=0.025)
    assert decision.label == "t"


def test_a_bad_row_is_reported_and_the_rest_are_done(decide, address, folder):
    rows = [
        "video,start,end",
        "0.mkv,0.6,0.8",
        "0.mkv,5,6",
        "gone.mkv,0,1",
        "tokens.csv,0,1",
        "1.mkv,.6,.8",
        "0.mkv,.8,.6",
    ]
    (folder / "test.csv").write_text("\n".join(rows))
    run = ostend(
        "fusion", "classify", folder / "test.csv", "-m", "faces", "--json", "--server", address
    )
    found = [line.get("label") or line["reason"] for line in run.lines]
    assert (run.status, found) == (1, ["p", "BAD_SPAN", "NO_FILE", "NOT_VIDEO", "b", "BAD_SPAN"])


@pytest.mark.parametrize("system", ["default", "early", "weighted-late"])
def test_models_of_given_features_are_kept_exported_and_deleted(client, home, system):
    trained = client.fusion.train(vectors(), system, system=system)
    assert trained in client.fusion.models()
    with pytest.raises(OstendError, match="already"):
        client.fusion.train(vectors(), system)
    assert client.fusion.train(vectors(), system, system=system, replace=True) == trained
    new = vectors(50)[40:]
    with Client(home=home) as other:
        assert [d.label for d in other.fusion.classify(new, system)] == [t.label for t in new]
    (wrong,) = client.fusion.classify([Token(audio_features=[1, 2])], system)
    assert "takes 6 audio features" in wrong.message
    session = onnxruntime.InferenceSession(client.fusion.export(system))
    assert json.loads(session.get_modelmeta().custom_metadata_map["ostend"])["labels"] == [
        "=go()",
        "stop",
    ]
    client.fusion.delete(system)
    with pytest.raises(NotFoundError):
        next(client.fusion.classify(new, system))


@pytest.mark.parametrize(
    "tokens, cause",
    [
        (vectors()[::2], "two or more labels"),
        (vectors(7), "has 3 tokens"),
        ([*vectors(), Token(audio_features=[1.0], label="stop")], "differ in length"),
        ([*vectors(), Token(faces.clip("p", 0), 1, 9, "stop")], "no stretch"),
        (
            [Token(label=t.label, audio_features=t.audio_features) for t in vectors()],
            "mouth in view",
        ),
    ],
)
def test_what_cannot_be_trained_on_is_refused(client, tokens, cause):
    with pytest.raises(InputError, match=cause):
        client.fusion.train(tokens, "refused")
    assert "refused" not in [model.name for model in client.fusion.models()]


def test_training_needs_its_commit(channel):
    with refused("INVALID_ARGUMENT", "NO_COMMIT"):
        list(FusionServiceStub(channel).Train(iter([pb.TrainRequest(begin={"model": "cut"})])))


def test_the_papers_systems_are_evaluated_and_drawn(address, folder):
    options = [
        "--system",
        "df-1",
        "--system",
        "early",
        "--snr",
        "-10",
        "--folds",
        "3",
        "--repeats",
        "2",
    ]
    options += ["--plot", folder / "plot.png", "--json", "--server", address]
    run = ostend("fusion", "eval", folder / "tokens.csv", *options)
    means = {(line["system"], line["snr_db"]): line["mean"] for line in run.lines}
    assert {system for system, _ in means} == {"audio-only", "video-only", "early", "df-1"}
    assert means["audio-only", None] > 0.9 > means["audio-only", -10]
    assert means["video-only", None] == means["video-only", -10] < 0.8
    assert Image.open(io.BytesIO((folder / "plot.png").read_bytes())).width > 500


def test_a_table_and_noise_of_ones_own_and_the_commands_for_models(decide, address, folder):
    def fusion(*arguments):
        run = ostend("fusion", *arguments, "--server", address, cwd=folder)
        assert (run.status, run.err) == (0, "")
        return run

    (folder / "table.csv").write_text("label,place,voicing\np,1,0\nb,1,1\nt,0,0\nd,0,1\n")
    own = ["tokens.csv", "--system", "df-1", "--table", "table.csv", "--json"]
    assert fusion("train", *own, "-m", "own").lines[0]["features"] == ["place", "voicing"]
    noisy = ["--noise", DOG_SENTENCE, "--snr", "-20", "--folds", "3", "--repeats", "1"]
    means = {(r["system"], r["snr_db"]): r["mean"] for r in fusion("eval", *own, *noisy).lines}
    assert means["audio-only", None] > means["audio-only", -20]
    fusion("export", "own", "own.onnx")
    assert onnxruntime.InferenceSession(folder / "own.onnx").get_inputs()
    fusion("delete", "own", "--yes")
    names = [model["name"] for model in fusion("models", "--json").lines]
    assert "faces" in names and "own" not in names


def test_leave_one_out(client):
    found = client.fusion.evaluate(vectors(12), systems=["late", "default"], folds=12, repeats=1)
    assert [a.system for a in found][2:] == ["late", "default-audio", "default-video", "default"]
    assert found[-1].mean == 1


def test_the_built_in_model_leans_on_the_sound_with_a_strange_face(client, speech):
    times = np.arange(0, len(speech) / RATE, 0.04)
    clip = faces.video_file(faces.pictures("p", times, np.random.default_rng(0)), times, speech)
    seen, heard = client.fusion.consonants(clip), client.fusion.consonants(DOG_SENTENCE, clip)
    assert [d.label for d in seen] == [d.label for d in heard]
    assert {"s", "d", "t", "m"} <= {d.label for d in seen}
    assert all(d.video_label and d.features["place"].video_weight < 0.05 for d in seen)
    assert {d.video_label for d in heard} == {None}
