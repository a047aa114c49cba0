"""Floors on real recordings and photographs, well under the figures that benchmarks/ reports."""

import csv
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

import ostend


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
    words = fresh.learn(ostend.read_events(folder / "events.csv")).words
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
