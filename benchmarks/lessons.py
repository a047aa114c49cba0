"""Learning from lessons of other kinds, made from the same data, and from unrelated pairs."""

import dataclasses
import functools
import io
import random
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image

import ostend
from common import heading, parser, peak_megabytes, percent, row, samples_of, server
from ostend import Event, Narration, Pcm, evaluation
from ostend_services.media.audio import RATE
from words import measures

TINTS = {"red": (1, 0.2, 0.2), "green": (0.2, 1, 0.2), "blue": (0.2, 0.3, 1), "white": (1, 1, 1)}


class Set:
    def __init__(self, data: Path, name: str) -> None:
        self.data, self.name, folder = data, name, data / "words" / name
        self.events = ostend.read_events(folder / "events.csv")
        self.truth = evaluation.read_truth(folder / "truth.csv")
        self.names = evaluation.read_names(folder / "names.csv")

    def judged(self, words, names=None):
        return [evaluation.judge(word, self.truth, names or self.names) for word in words]


def learned(client, events, **options):
    lexicon = client.lexicon("trial")
    try:
        return lexicon.learn(events, **options).words
    finally:
        lexicon.delete()


def tally(lesson: str, events: int, marks, wanted: int) -> None:
    right = {mark.said for mark in marks if mark.names_it}
    row(lesson, events, f"{len(right)} of {wanted}", sum(not mark.names_it for mark in marks))


def smaller(client, source: Set) -> None:
    for seed in range(2):
        rng = random.Random(seed)
        events = [Event(e.audio, e.images[::4]) for e in source.events if rng.random() < 0.5]
        marks = source.judged(learned(client, events))
        tally(f"{source.name}, a random half", len(events), marks, len(source.names))


def one_photo(client, source: Set) -> None:
    rng = random.Random(0)
    events = [Event(e.audio, rng.sample(e.images, 1)) for e in source.events]
    marks = source.judged(learned(client, events))
    tally(f"{source.name}, one photo an event", len(events), marks, len(source.names))


def short(client, source: Set) -> None:
    """Five things, each named six times, and shown twice more without its name."""
    for seed in range(3):
        rng, events = random.Random(seed), []
        for kind in rng.sample(sorted(source.names), 5):
            mine = [e for e in source.events if e.images[0].parts[-3] == kind]
            rng.shuffle(mine)
            named = [e for e in mine if source.names[kind] & {w[0] for w in source.truth[e.audio]}]
            chosen = named[:6] + [e for e in mine if e not in named][:2]
            events += [Event(e.audio, mine[0].images[::4]) for e in chosen]
        tally(f"{source.name}, short", len(events), source.judged(learned(client, events)), 5)


def two_names(client, source: Set) -> None:
    """What was said for cows is said for cars too."""
    events = [
        Event(e.audio, [Path(str(p).replace("/cow/", "/car/")) for p in e.images[::4]])
        for e in source.events
    ]
    names = source.names | {"car": source.names["car"] | source.names["cow"]}
    marks = source.judged(learned(client, events), names)
    tally(f"{source.name}, two names for one thing", len(events), marks, len(source.names))


def colours(client, grid: Set, folder: Path) -> None:
    """Each object takes the colour that its sentence names."""

    @functools.cache
    def tinted(path: Path, colour: str) -> Path:
        image = np.asarray(Image.open(path).convert("RGB"), float)
        mask = Image.open(grid.data / "eth80-masks" / Path(*path.parts[-3:]).with_suffix(".png"))
        inside = np.asarray(mask.convert("L").resize(image.shape[1::-1]))[..., None] / 255
        paint = (70 + 0.7 * image.mean(axis=2, keepdims=True)) * TINTS[colour]
        target = folder / colour / Path(*path.parts[-3:])
        target.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((inside * paint + (1 - inside) * image).astype(np.uint8)).save(target)
        return target

    events = []
    for event in grid.events:
        (colour,) = TINTS.keys() & {word for word, _, _ in grid.truth[event.audio]}
        events.append(Event(event.audio, [tinted(path, colour) for path in event.images[::6]]))
    lexicon = client.lexicon("colours")
    words = lexicon.learn(events).words
    marks = grid.judged([w for w in words if w.colour], {colour: {colour} for colour in TINTS})
    tally("grid, tinted: its colour words", len(events), marks, 4)
    tally("and its shape words", len(events), grid.judged(w for w in words if not w.colour), 7)
    meaning = {mark.word: mark.thing for mark in marks}
    new = [(c, tinted(p, c)) for c in TINTS for p in sorted(grid.data.glob("eth80/*/09/?0.jpg"))]
    seen = zip(new, lexicon.look_each(path for _, path in new), strict=True)
    right = percent(
        isinstance(found, list) and [meaning[w.word] for w in found if w.word in meaning] == [c]
        for (c, _), found in seen
    )
    row("and new objects' colours named", len(new), f"{right:.0f}%", "")


def narrated(client, source: Set, folder: Path) -> None:
    """One video, in which each thing turns while it is talked about, at 5 frames a second."""
    sounds, shown, rng = [], [], random.Random(0)
    for event in source.events:
        sound = np.pad(samples_of(event.audio), RATE * 2 // 5)
        sounds.append(np.pad(sound, (0, -len(sound) % (RATE // 5))))
        shown += rng.choices(event.images, k=len(sounds[-1]) * 5 // RATE)
    with av.open(file := io.BytesIO(), "w", "mp4") as out:
        video, track = out.add_stream("libx264", 5), out.add_stream("aac", RATE, layout="mono")
        video.cctx.width, video.cctx.height, video.cctx.options = 256, 256, {"preset": "ultrafast"}
        for path in shown:
            out.mux(video.encode(av.VideoFrame.from_image(Image.open(path).resize((256, 256)))))
        frame = av.AudioFrame.from_ndarray(np.concatenate(sounds)[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        out.mux([*video.encode(None), *track.encode(frame), *track.encode(None)])
    (film := folder / "lesson.mp4").write_bytes(file.getvalue())
    starts, marks = np.cumsum([0, *map(len, sounds)]) / RATE, []
    for word in learned(client, [Narration(film)]):
        n = np.searchsorted(starts, word.start) - 1
        start, end = (time - starts[n] - 0.4 for time in (word.start, word.end))
        images = [str(shown[round(5 * float(image.split("#t=")[1]))]) for image in word.images]
        audio = str(source.events[n].audio)
        marks += source.judged(
            [dataclasses.replace(word, audio=audio, start=start, end=end, images=images)]
        )
    tally(f"{source.name}, as one video", len(source.events), marks, len(source.names))


def unrelated(client, sets: list[Set], count: int) -> None:
    heading("Lessons of unrelated pairs", "Events in each", "That gave any word")
    sizes, invented = [], 0
    for seed in range(count):
        rng, events = random.Random(seed), sets[seed % len(sets)].events
        sizes.append(round(40 * (len(events) / 40) ** rng.random()))
        first = rng.randint(0, len(events) - sizes[-1])
        shown = (
            sorted(rng.sample(range(len(events)), sizes[-1]))
            if seed % 2
            else range(first, len(events))
        )
        pairs = zip(rng.sample(events, sizes[-1]), shown, strict=False)
        invented += bool(
            learned(client, [Event(a.audio, events[n].images[::10]) for a, n in pairs])
        )
    row(count, f"{min(sizes)} to {max(sizes)}", invented)


def methods(client, sets: list[Set]) -> None:
    heading("M1 / M2 / M3 %", "audio-only", "cell", "cell, its 7 best", "default")
    for source in sets:
        lexicon = client.lexicon(source.name)
        lexicon.observe(source.events)
        control, cell, default = (
            source.judged(lexicon.learn(method=name).words)
            for name in ("audio-only", "cell", "default")
        )
        row(source.name, *map(measures, (control, cell, cell[:7], default)))


def tenfold(source: Set) -> None:
    """Each copy of an utterance has its own pitch and pace, and a little noise. One that names
    nothing is said for a thing drawn anew, or its own words would go with that thing."""
    heading("Events", "Seconds to learn", "Words", "Server's peak memory, MB")
    rng = np.random.default_rng(0)
    sounds = [samples_of(event.audio) for event in source.events]

    def shown(event: Event):
        said = {word for word, _, _ in source.truth[event.audio]}
        naming = said & source.names[event.images[0].parts[-3]]
        return (event if naming else source.events[rng.integers(len(sounds))]).images

    for copies in (1, 10):
        events = [
            Event(Pcm(sound + rng.normal(0, 0.002, len(sound)).astype("f"), rate), shown(event))
            for rate in range(RATE, RATE + 200 * copies, 200)
            for sound, event in zip(sounds, source.events, strict=True)
        ]
        with server() as (client, _, pid):
            began = time.perf_counter()
            words = client.lexicon().learn(events).words
            row(len(events), time.perf_counter() - began, len(words), peak_megabytes(pid))


def main() -> None:
    arguments = parser(__doc__)
    parts = ["kinds", "colours", "video", "unrelated", "methods", "tenfold"]
    arguments.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}")
    given = arguments.parse_args()
    grid, libri, _ = sets = [Set(given.data, name) for name in ("grid", "libri", "mboshi")]
    with server() as (client, _, _), tempfile.TemporaryDirectory() as folder:
        heading("Lesson", "Events", "Names found", "Other words")
        for source in sets if "kinds" in given.parts else ():
            for make in (smaller, one_photo, short, two_names):
                make(client, source)
        if "colours" in given.parts:
            colours(client, grid, Path(folder))
        if "video" in given.parts:
            narrated(client, libri, Path(folder))
        if "unrelated" in given.parts:
            unrelated(client, sets, 100)
        if "methods" in given.parts:
            methods(client, sets)
    if "tenfold" in given.parts:
        tenfold(libri)


if __name__ == "__main__":
    main()
