"""Models and stored data that have been damaged at random must be refused by name, or work."""

import contextlib
import json
import os
import random
import shutil
import sqlite3

import numpy as np
import pytest

from ostend import Event, OstendError, Pcm, Token
from ostend_services.fusion import builtin
from ostend_services.phoneme.model import BUNDLED
from support import DOG_SENTENCE, LESSON, RATE, served, spoiled_bytes

ROUNDS = int(os.environ.get("OSTEND_ROUNDS", 25)) // 4
DOG = LESSON / "new/dog.jpg"


def reasons(*works):
    found = set()
    for work in works:
        try:
            work()
            found.add("OK")
        except OstendError as error:
            found.add(error.reason)
    return found


def outcomes_with(folder, speech):
    with served(folder.parent, phoneme_model=folder) as client:
        said = Pcm(speech[: RATE * 3 // 2], RATE)
        return reasons(lambda: client.phones(said), lambda: client.lexicon().teach([("a", said)]))


@pytest.mark.parametrize("name", ["model.onnx", "model.json", "background.npz"])
def test_a_phoneme_model_with_spoiled_bytes(speech, tmp_path, name):
    for seed in range(ROUNDS):
        folder = shutil.copytree(BUNDLED / "paper", tmp_path / f"{seed}/model")
        (folder / name).write_bytes(
            spoiled_bytes((folder / name).read_bytes(), random.Random(seed))
        )
        assert "INTERNAL" not in outcomes_with(folder, speech), seed


@pytest.mark.parametrize(
    "change",
    [
        lambda config, _: config["loop"]["prior"].pop(),
        lambda config, _: config["loop"].update(bigram=[1.0]),
        lambda config, _: config["loop"]["stay"].__setitem__(3, float("nan")),
        lambda config, _: config.update(loop=[]),
        lambda config, _: config.update(delay_steps=-5),
        lambda config, _: config.update(delay_steps=10**12),
        lambda config, _: config.update(front_end="mel"),
        lambda _, folder: shutil.copy(builtin.FILE, folder / "model.onnx"),
        lambda _, folder: np.savez(folder / "background.npz", embeddings=np.ones(5)),
    ],
    ids=range(9),
)
def test_a_phoneme_model_whose_parts_do_not_fit(speech, tmp_path, change):
    folder = shutil.copytree(BUNDLED / "paper", tmp_path / "model")
    change(config := json.loads((folder / "model.json").read_bytes()), folder)
    (folder / "model.json").write_text(json.dumps(config))
    assert outcomes_with(folder, speech) - {"OK"} == {"BAD_MODEL"}


def test_another_net_in_place_of_the_picture_encoder(tmp_path):
    (tmp_path / "encoders").mkdir()
    shutil.copy(builtin.FILE, tmp_path / "encoders/dinov2.onnx")
    with served(tmp_path) as client:
        assert reasons(lambda: list(client.see([DOG], encoder="dinov2"))) == {"BAD_MODEL"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory, events, sayings):
    home = tmp_path_factory.mktemp("stored")
    tokens = [Token(label="ab"[n % 2], audio_features=[n], video_features=[n]) for n in range(16)]
    with served(home) as client:
        client.lexicon().observe(Event(event.audio, event.images[0]) for event in events[:3])
        client.lexicon().teach([("dog", sayings["dog"][0], DOG)])
        client.fusion.train(tokens, "m", system="late")
    return home, tokens


@pytest.mark.parametrize(
    "service, table, column",
    [
        *(("lexicon", "words", column) for column in ("template", "brisk", "surface")),
        *(("lexicon", t, c) for t in ("recordings", "pictures") for c in ("encoding", "data")),
        ("fusion", "fusion_models", "file"),
    ],
)
def test_a_database_with_spoiled_bytes(stored, sayings, tmp_path, service, table, column):
    for seed in range(ROUNDS):
        home, rng = shutil.copytree(stored[0], tmp_path / str(seed)), random.Random(seed)
        with contextlib.closing(sqlite3.connect(home / f"{service}.sqlite")) as db, db:
            db.create_function("spoiled", 1, lambda data, rng=rng: spoiled_bytes(data, rng))
            db.execute(f"UPDATE {table} SET {column} = spoiled({column})")
        with served(home) as client:
            lexicon = client.lexicon()
            found = reasons(
                lambda: list(client.fusion.classify(stored[1][:1], "m")),
                lambda lexicon=lexicon: lexicon.listen(DOG_SENTENCE),
                lambda lexicon=lexicon: lexicon.look(DOG),
                lambda lexicon=lexicon: lexicon.save(tmp_path / "saved"),
                lambda lexicon=lexicon: lexicon.teach([("dog", sayings["dog"][1])]),
                lexicon.report,
                lexicon.learn,
            )
            assert "INTERNAL" not in found, seed
            lexicon.delete()
