import shutil

import numpy as np
import pytest

from ostend import Client, Pcm
from ostend_services.errors import BadInput
from ostend_services.phoneme.features import FeatureStream
from ostend_services.phoneme.model import Model
from ostend_services.phoneme.phones import PHONES
from ostend_services.phoneme.training.corpora import Recording, read_corpus
from support import DOG_SENTENCE, LESSON, RATE, ostend

pytestmark = pytest.mark.training


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")


@pytest.mark.parametrize(
    "files, sound, talker",
    [
        ({"train/19/198/19-198.trans.txt": "19-198-0 A DOG\n"}, "train/19/198/19-198-0.flac", "19"),
        (
            {
                f"{part}.{kind}": "0 9 A DOG"
                for kind in ("PHN", "TXT")
                for part in ("TRAIN/DR1/M0/SX1", "TRAIN/DR1/M0/SA1", "TEST/DR1/M1/SX2")
            },
            "TRAIN/DR1/M0/SX1.WAV",
            "M0",
        ),
        (
            {"train/wav.scp": "u\tWAVE/u.wav", "train/text": "u\tA DOG", "train/utt2spk": "u 7"},
            "WAVE/u.wav",
            "corpus-7",
        ),
        ({"etc/a.transcription": "A DOG(u)\n", "wav/a/fash/u.wav": ""}, "wav/a/fash/u.wav", "fash"),
    ],
    ids=["LibriSpeech", "TIMIT", "Kaldi", "SphinxTrain"],
)
def test_corpora_are_read_as_published(tmp_path, files, sound, talker):
    write(tmp_path / "corpus", files)
    assert read_corpus(tmp_path / "corpus") == [
        Recording(tmp_path / "corpus" / sound, "A DOG", talker)
    ]


def test_a_folder_that_is_no_corpus_is_refused(tmp_path):
    with pytest.raises(BadInput, match="no transcribed speech"):
        read_corpus(tmp_path)


@pytest.mark.parametrize("text, cause", [({}, "text"), ({"a/text": "v A DOG"}, "lacks 'u'")])
def test_a_corpus_with_a_gap_is_refused(tmp_path, text, cause):
    write(tmp_path, {"a/wav.scp": "u u.wav", "a/utt2spk": "u 7", **text})
    with pytest.raises(BadInput, match=cause):
        read_corpus(tmp_path)


def test_alignment_keeps_the_known_words_round_an_unknown_one(tmp_path):
    from ostend_services.phoneme.training import align, scoring

    recording = Recording(DOG_SENTENCE, "Yesterday, a dawgg sat under my chair.", "voice")
    align.align_to_cache(recording, tmp_path)
    aligned = align.load(recording, tmp_path)
    assert aligned.words == ["yesterday", "a", "sat", "under", "my", "chair"]
    assert (
        aligned.states[aligned.word_frames[1, 1] : aligned.word_frames[2, 0]] == align.UNKNOWN
    ).sum() > 15
    start, end = aligned.word_frames[2]
    assert [PHONES[n] for n in scoring.spoken(aligned.states[start:end])] == ["S", "AE", "T"]


def test_muon_steps_are_nearly_orthogonal():
    import torch

    from ostend_services.phoneme.training.muon import orthogonalised

    matrix = torch.randn(64, 16, generator=torch.Generator().manual_seed(0))
    u, _, v = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalised(matrix) - u @ v, 2) < 0.35


@pytest.mark.parametrize("net", ["default", "paper"])
def test_train_resumes_and_exports_a_model_that_the_service_loads(
    tmp_path, speech, monkeypatch, net
):
    shutil.copytree(LESSON / "new", tmp_path / "new")
    rows = [
        f"new/{p.name};{p.stem.replace('-', ' ')};{p.stem[0]}" for p in LESSON.glob("new/*.opus")
    ]
    write(tmp_path, {"corpus.csv": "\n".join(["Audio;Text;Talker", *rows])})
    arguments = ["train", "corpus.csv", "--out", "mine", "--net", net, "--hold-out", "y"]
    arguments += ["--synthetic"] * (net == "default" and bool(shutil.which("espeak-ng"))) + [
        "--steps"
    ]
    first, second = (ostend(*arguments, steps, cwd=tmp_path) for steps in (1, 3))
    assert (first.status, first.err, second.status) == (0, "", 0)
    assert "6 of 6 recordings aligned" in first.out and "held-out talker y" in first.out
    assert "resuming after step 1" in second.out
    losses = [float(run.out.split("loss ")[1].split()[0]) for run in (first, second)]
    assert losses[1] < losses[0]

    model = Model(tmp_path / "mine")
    features = FeatureStream(model.front_end).push(speech)[:100]
    (alone,) = model.run([features], [model.at_rest])
    early, _ = model.run([features[:20], 3 * features[40:60]], [model.at_rest] * 2)
    (late,) = model.run([features[20:]], [early.state])
    assert np.array_equal(np.concatenate([early.log_states, late.log_states]), alone.log_states)

    monkeypatch.setenv("OSTEND_PHONEME_MODEL", str(tmp_path / "mine"))
    with Client() as client:
        assert client.phones(Pcm(speech, RATE), model="mine").phones
    assert model.background().shape[1] == alone.embeddings.shape[1]
