"""The main job on the word-learning sets: what is learned, heard and seen."""

import random
import time
from pathlib import Path

import ostend
from common import heading, parser, percent, row, rows, server
from ostend import evaluation

STRANGERS = ("bone", "fork", "guitar", "hammer", "key", "octopus", "spring")


def measures(marks) -> str:
    return " / ".join(f"{percent(getattr(v, m) for v in marks):.0f}" for m in ("m1", "m2", "m3"))


def top(words):
    return max(words, key=lambda word: word.score, default=None)


def measure(client, data: Path, name: str, shuffles: int) -> None:
    folder, lexicon = data / "words" / name, client.lexicon(name)
    truth = evaluation.read_truth(folder / "truth.csv")
    names = evaluation.read_names(folder / "names.csv")

    events, began = ostend.read_events(folder / "events.csv"), time.perf_counter()
    words = lexicon.learn(events).words
    seconds = time.perf_counter() - began
    marks = [evaluation.judge(word, truth, names) for word in words]
    kinds = {mark.word: mark.thing for mark in marks}
    named = {mark.thing for mark in marks if mark.names_it}

    tests, heard, alarms = rows(folder / "test.csv"), [], []
    for test, found in zip(
        tests, map(top, lexicon.listen_each(folder / t["audio"] for t in tests)), strict=True
    ):
        if not test["class"]:
            alarms.append(found is not None)
            continue
        said = truth[(folder / test["audio"]).resolve()]
        spans = [s[1:] for s in said if s[0] in names[test["class"]]]
        right = found is not None and kinds[found.word] == test["class"]
        heard.append(right and any(a < found.end and found.start < b for a, b in spans))

    photos = [
        data / f"eth80/{k}/{n:02}/{v:02}.jpg"
        for k in names
        for n in range(7, 11)
        for v in range(0, 41, 5)
    ]
    seen = zip(photos, map(top, lexicon.look_each(photos)), strict=True)
    strange = lexicon.look_each(
        data / f"mpeg7/{k}-{n}.png" for k in STRANGERS for n in range(1, 11)
    )

    invented = 0
    for seed in range(1, shuffles + 1):
        sounds, other = random.Random(seed).sample(events, len(events)), client.lexicon("shuffled")
        pairs = (ostend.Event(a.audio, b.images) for a, b in zip(sounds, events, strict=True))
        invented += bool(other.learn(pairs).words)
        other.delete()
    row(
        name,
        f"{len(named)} of {len(names)}",
        len(words),
        measures(marks),
        percent(heard),
        percent(alarms),
        percent(bool(word) and kinds[word.word] == photo.parts[-3] for photo, word in seen),
        percent(map(bool, strange)),
        f"{invented} of {shuffles}",
        seconds,
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("sets", nargs="*", default=["grid", "libri", "mboshi", "grid-short"])
    arguments.add_argument(
        "--shuffles", type=int, default=2, help="lessons of unrelated pairs a set"
    )
    given = arguments.parse_args()
    heading(
        "Set",
        "Classes named",
        "Words",
        "M1 / M2 / M3 %",
        "Heard %",
        "False alarms %",
        "Seen %",
        "Strangers named %",
        "Shuffles with a word",
        "Seconds to learn",
    )
    with server() as (client, _, _):
        for name in given.sets:
            measure(client, given.data, name, given.shuffles)


if __name__ == "__main__":
    main()
