"""Floors on real recordings and photographs, well under the figures that benchmarks/ reports."""

import csv
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import faces
import ostend
from ostend_services.media import video


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_phone_error(client, data):
    truth = defaultdict(list)
    for row in rows(data / "phones/truth.csv"):
        truth[data / "phones" / row["audio"]] += [row["phone"]] * (row["phone"] != "SIL")
    files, errors = list(truth)[::4], 0
    for file, heard in zip(files, client.phones_each(files), strict=True):
        errors += Levenshtein.distance(
            truth[file], [p.phone for p in heard.phones if p.phone != "SIL"]
        )
    assert errors / sum(len(truth[file]) for file in files) < 0.25


def test_words_are_learned_heard_and_seen(fresh, data):
    folder = data / "words/libri"
    events = ostend.read_events(folder / "events.csv")
    words = fresh.learn(ostend.Event(event.audio, event.images[::3]) for event in events).words
    kind = {
        w.word: Counter(Path(p).parts[-3] for p in w.images).most_common(1)[0][0] for w in words
    }
    assert len(set(kind.values())) >= 5

    tests = [row for row in rows(folder / "test.csv") if row["class"] in kind.values()]
    heard = fresh.listen_each(folder / row["audio"] for row in tests)
    right = [
        row["class"] in [kind[w.word] for w in found]
        for row, found in zip(tests, heard, strict=True)
    ]
    assert np.mean(right) > 0.7

    photos = [p for name in set(kind.values()) for p in (data / "eth80" / name).glob("10/?0.jpg")]
    seen = zip(photos, fresh.look_each(photos), strict=True)
    assert np.mean([bool(found) and kind[found[0].word] == p.parts[-3] for p, found in seen]) > 0.6


def test_two_names_for_one_thing(fresh, data):
    """What was said for pears is said for apples too."""
    events = ostend.read_events(data / "words/libri/events.csv")
    words = fresh.learn(
        ostend.Event(event.audio, str(event.images[0]).replace("/pear/", "/apple/"))
        for event in events
    ).words
    names = {word.word for word in words if "/apple/" in word.images[0]}
    assert len(names) == 2
    assert {word.word for word in fresh.look(data / "eth80/apple/01/00.jpg")} == names


ALTERATIONS = {
    "mirrored": lambda f: f[:, ::-1],
    "tinted": lambda f: (f * (0.75, 1, 0.7)).astype(np.uint8),
    "tilted": lambda f: cv2.warpAffine(f, cv2.getRotationMatrix2D((160, 180), 14, 1), (360, 288)),
    "small": lambda f: cv2.resize(f, (90, 72), interpolation=cv2.INTER_AREA),
}


@pytest.mark.parametrize("name", ALTERATIONS)
def test_the_built_in_lips_count_for_less_on_altered_video(client, data, name):
    """A mirror changes nothing that the model looks at, so there they should count as before."""
    weights = []
    for path in sorted(data.glob("grid/*.mp4"))[100::300]:
        frames = list(video.decode_file(path.read_bytes()))
        altered = [ALTERATIONS[name](frame.pixels(360)) for frame in frames]
        clips = (path, faces.video_file(altered, [frame.seconds for frame in frames]))
        found = [client.fusion.consonants(clip, path) for clip in clips]
        weights += [
            [d.features["place"].video_weight for d in pair] for pair in zip(*found, strict=True)
        ]
    plain, changed = np.mean(weights, axis=0)
    assert plain > 0.3
    assert (
        changed == pytest.approx(plain, rel=0.25) if name == "mirrored" else changed < 0.8 * plain
    )
