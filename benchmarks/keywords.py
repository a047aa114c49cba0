"""Words taught from three examples, beside local-wake and MFCC with DTW; and their false alarms.

Needs PortAudio, and: pip install local-wake
"""

import functools
from pathlib import Path

import librosa
import numpy as np
from lwake import features

from common import heading, parser, percent, row, rows, samples_of, server
from ostend import Pcm
from ostend_services.media.audio import RATE
from support import stretched

SETS = ("commands/other-talkers", "arabic/other-talkers", "arabic/same-talker")
OTHER_SOUND = {
    "read English": ("phones/**/*.opus", "words/libri/audio/**/*.opus"),
    "Mboshi": ("words/mboshi/audio/**/*.opus",),
    "GRID": ("grid/*.mp4",),
    "babble": ("noise/*.opus",),
}
LOW_THRESHOLD = 0.4


def trials(data: Path, name: str):
    """Each trial's examples and queries, as pairs of a word and a file."""
    table = data / f"keywords/{name}.csv"
    listed = rows(table)
    for trial in sorted({r["trial"] for r in listed}):
        yield [
            [
                (r["word"], table.parent / r["audio"])
                for r in listed
                if (r["trial"], r["role"]) == (trial, role)
            ]
            for role in ("example", "query")
        ]


@functools.cache
def peer_frames(path: Path, method: str) -> np.ndarray:
    """Trimmed by energy. local-wake's embedding gets the 375 ms of context that suits it best."""
    samples, margin = samples_of(path), 6000 * (method == "local-wake")
    start, end = librosa.effects.trim(samples, top_db=25, frame_length=400, hop_length=160)[1]
    trimmed = np.pad(samples, margin)[start : max(end, start + 800) + 2 * margin]
    if method == "local-wake":
        return features.extract_embedding_features(y=trimmed)
    cepstra = features.extract_mfcc_features(y=trimmed)
    return cepstra - cepstra.mean(axis=1, keepdims=True)


def peer_errors(data: Path, name: str, method: str) -> float:
    wrong = []
    for examples, queries in trials(data, name):
        for word, query in queries:
            totals = dict.fromkeys((w for w, _ in examples), 0.0)
            for w, example in examples:
                pair = (peer_frames(path, method) for path in (query, example))
                totals[w] += features.dtw_cosine_normalized_distance(*pair)
            wrong.append(min(totals, key=totals.get) != word)
    return percent(wrong)


def own_scores(client, data: Path, name: str):
    """The lexicons, and each query's score, which is negative if the nearest word is wrong."""
    lexicons, scores = [], []
    for trial, (examples, queries) in enumerate(trials(data, name)):
        lexicons.append(client.lexicon(f"{name} {trial}"))
        lexicons[-1].teach(examples)
        words, files = zip(*queries, strict=True)
        for word, heard in zip(words, lexicons[-1].listen_each(files, best=True), strict=True):
            best = max(heard, key=lambda found: found.score)
            scores.append(best.score if best.word == word else -1)
    return lexicons, np.array(scores)


def paces(data: Path, lexicons) -> None:
    heading("Own voice, at this pace", "Nearest word is right %", "Heard at the default %")
    for pace in (1 / 3, 1 / 2, 1.5, 2):
        scores = []
        for lexicon, (_, queries) in zip(lexicons, trials(data, SETS[-1]), strict=False):
            for word, file in queries:
                sound = Pcm(stretched(np.pad(samples_of(file), 3000), pace), RATE)
                best = max(lexicon.listen(sound, best=True), key=lambda found: found.score)
                scores.append(best.score if best.word == word else -1)
        row(f"{pace:.2f}", percent(s >= 0 for s in scores), percent(s >= 0.5 for s in scores))


def false_alarms(data: Path, lexicons, scores: np.ndarray) -> None:
    for lexicon in lexicons:
        for word in lexicon.words():
            lexicon.set_threshold(word.word, LOW_THRESHOLD)
    hours, alarms = 0, []
    heading("Other sound", "Hours", "False alarms an hour at the default")
    for name, patterns in OTHER_SOUND.items():
        sounds = [samples_of(path) for pattern in patterns for path in sorted(data.glob(pattern))]
        length, given = sum(map(len, sounds)) / RATE / 3600, [Pcm(s, RATE) for s in sounds]
        found = [w.score for one in lexicons for heard in one.listen_each(given) for w in heard]
        row(name, f"{length:.2f}", sum(score >= 0.5 for score in found) / length / len(lexicons))
        hours, alarms = hours + length, alarms + found
    alarms, total = sorted([*alarms, LOW_THRESHOLD], reverse=True), hours * len(lexicons)
    heading(
        f"Own voice; {len(lexicons)} lexicons on {hours:.1f} hours",
        "Threshold",
        "False alarms an hour",
        "Missed %",
    )
    for name, threshold in [
        ("default", 0.5),
        *((f"at {r} an hour", alarms[int(r * total)] + 1e-4) for r in (1, 0.1)),
    ]:
        rate = sum(score >= threshold for score in alarms) / total
        row(name, f"{threshold:.2f}", f"{rate:.2f}", percent(scores < threshold))


def main() -> None:
    data = parser(__doc__).parse_args().data
    heading(
        "Set",
        "Ostend, error %",
        "local-wake",
        "MFCC",
        "Ostend, missed at the default %",
    )
    with server() as (client, _, _):
        for name in SETS:
            lexicons, scores = own_scores(client, data, name)
            peers = (peer_errors(data, name, method) for method in ("local-wake", "mfcc"))
            row(name, percent(scores < 0), *peers, percent(scores < 0.5))
        paces(data, lexicons[:5])
        false_alarms(data, lexicons[:5], scores)


if __name__ == "__main__":
    main()
