"""What calls.py times. The speech is synthetic and the pictures are drawn, so it needs no data."""

import contextlib
import csv
import functools
import itertools
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ostend
from common import samples_of
from faces import END, LABELS, START, clip
from ostend import wire
from ostend.inputs import audio_message
from ostend.v1 import phoneme_pb2, segment_pb2, shape_pb2
from ostend_services.commands.demo import LESSON
from ostend_services.media.audio import RATE, to_int16, wav_file

EVENTS = ostend.read_events(LESSON / "events.csv")
SOUNDS = [samples_of(event.audio) for event in EVENTS]
SPEECH = to_int16(np.concatenate(SOUNDS))
PICTURES = sorted(LESSON.glob("toys/*/*/*.jpg"))


@dataclass(frozen=True)
class Job:
    name: str
    sdk: Callable[[], object] | None = None
    command: Sequence[object] = ()
    before: Callable[[], object] = lambda: None
    """Puts things back as they were, and is not timed."""
    requests: Sequence[object] = ()
    """The messages of an RPC that the SDK does not make by itself."""


def table(path: Path, header: str, rows) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path


def wav(path: Path, samples: np.ndarray) -> Path:
    path.write_bytes(wav_file(samples.tobytes()))
    return path


def quietly(work: Callable[[], object]) -> Callable[[], None]:
    def attempt() -> None:
        with contextlib.suppress(ostend.OstendError):
            work()

    return attempt


def lesson(size: int, folder: Path) -> Path:
    """36, 72 or 720 events. Each further copy is a little slower."""
    rows, rng = [], np.random.default_rng(0)
    for n in range(max(36, 72 * size // 10)):
        copy, event = divmod(n, len(EVENTS))
        sound = SOUNDS[event] + rng.normal(0, 0.002, len(SOUNDS[event]))
        slower = np.interp(np.arange(0, len(sound), 1 - copy / 100), range(len(sound)), sound)
        rows.append([wav(folder / f"{n}.wav", to_int16(slower)), EVENTS[event].images[0].parent])
    return table(folder / "events.csv", "audio images", rows)


def sounds(client: ostend.Client, size: int, folder: Path) -> Iterator[Job]:
    sound, word = folder / "sound.wav", wav(folder / "word.wav", SPEECH[RATE // 2 : RATE])
    many = [event.audio for event in itertools.islice(itertools.cycle(EVENTS), 4 * size)]
    chunks = [ostend.Pcm(piece, RATE) for piece in np.resize(SPEECH, (size * 10, RATE // 10))]
    toys, short = client.lexicon("toys"), many[: 2 + size // 5]
    yield Job("phones", lambda: client.phones(sound), ["phones", sound])
    yield Job("phones of many", lambda: list(client.phones_each(many)), ["phones", *many])
    yield Job("phones live", lambda: list(client.stream_phones(chunks)))
    yield Job("search", lambda: list(client.search(word, [sound])), ["search", word, sound])
    yield Job("compare", lambda: client.compare(short), ["compare", *short])
    yield Job("listen", lambda: toys.listen(sound), ["listen", "-ltoys", sound])
    yield Job("listen to many", lambda: list(toys.listen_each(many)), ["listen", "-ltoys", *many])
    yield Job("listen live", lambda: list(toys.listen_live(chunks)))
    speech = [{"audio": audio_message(file)} for file in short]
    pairs = wire.pack(list(itertools.combinations(range(len(short)), 2)), "<i4")
    yield Job(
        "recurrences", requests=[segment_pb2.FindRecurrencesRequest(speech=speech, pairs=pairs)]
    )
    queries = {"speech": [{"audio": audio_message(word)}], "queries": [{"max_distance": 0.3}]}
    parts = [{"config": {"queries": queries}}, *({"audio": c.samples.tobytes()} for c in chunks)]
    yield Job("search live", requests=[segment_pb2.StreamingSearchRequest(**p) for p in parts])
    if size == 1:
        yield Job("describe phonemes", requests=[phoneme_pb2.PhonemeServiceDescribeRequest()])
        yield Job("describe shapes", requests=[shape_pb2.ShapeServiceDescribeRequest()])


def sights(client: ostend.Client, size: int, folder: Path) -> Iterator[Job]:
    pictures = list(itertools.islice(itertools.cycle(PICTURES), size * size // 10 or 1))
    toys, sound, two = client.lexicon("toys"), folder / "sound.wav", [*pictures, PICTURES[-1]]
    yield Job("shapes", lambda: client.nearest_shapes(two), ["shapes", *two])
    yield Job("look", lambda: list(toys.look_each(pictures)), ["look", "-ltoys", *pictures])
    some = pictures[:size]
    yield Job("which", lambda: toys.which(sound, some), ["which", "-ltoys", sound, *some])


def taught(client: ostend.Client, size: int, folder: Path) -> Iterator[Job]:
    words, sound, out = client.lexicon(), folder / "sound.wav", folder / "out"
    pieces = np.resize(SPEECH, (3 * size, 12_345))
    rows = [[wav(folder / f"w{n}.wav", piece), f"w{n // 3}"] for n, piece in enumerate(pieces)]
    examples, one = table(folder / "examples.csv", "audio word", rows), [("x", EVENTS[0].audio)]
    yield Job(
        "teach",
        lambda: words.teach(ostend.read_examples(examples)),
        ["teach", examples],
        quietly(words.delete),
    )
    words.teach(ostend.read_examples(examples))
    yield Job("words", words.words, ["words"])
    yield Job("sound", lambda: words.word("w0", 1), ["sound", "--force", "w0", out])
    yield Job("report", words.report, ["report", "--force", out])
    back = quietly(lambda: words.label("w", "w0"))
    yield Job("label", lambda: words.label("w0", "w"), ["label", "w0", "w"], back)
    back()
    yield Job(
        "threshold",
        lambda: words.set_threshold("w0", 0.6),
        ["threshold", "w0", 0.6],
        lambda: words.set_threshold("w0", 0.5),
    )
    yield Job("forget", lambda: words.forget("x"), ["forget", "x"], lambda: words.teach(one))
    yield Job(
        "calibrate",
        lambda: words.calibrate([sound]),
        ["calibrate", sound],
        lambda: words.calibrate([], clear=True),
    )
    words.delete()


def learned(client: ostend.Client, size: int, folder: Path) -> Iterator[Job]:
    words, copy, saved = client.lexicon(), client.lexicon("copy"), folder / "saved"
    events, new = lesson(size, folder), (folder / "word.wav", PICTURES[0])

    def learn() -> object:
        return words.learn(ostend.read_events(events))

    yield Job("learn", learn, ["learn", events], quietly(words.delete))
    first = learn().words[0]
    yield Job("status", words.learning, ["status"])
    yield Job("lexicons", client.lexicons, ["lexicons"])
    yield Job("confirm", lambda: words.confirm(first.word), ["confirm", first.word])
    said = [[row.audio, "word", 0, 1] for row in ostend.read_events(events)]
    table(folder / "names.csv", "class word", [["dog", "word"]])
    yield Job("eval", command=["eval", table(folder / "truth.csv", "audio word start end", said)])
    yield Job("export", lambda: words.save(saved), ["export", "--force", saved])
    words.save(saved)
    yield Job("import", lambda: copy.load(saved), ["import", "-lcopy", saved], quietly(copy.delete))
    refill = quietly(lambda: copy.load(saved))
    yield Job("delete", copy.delete, ["delete", "-y", "copy"], refill)
    yield Job(
        "observe",
        lambda: words.observe_event(*new, source="new"),
        ["observe", "--source=new", *new],
        lambda: (words.wait(), words.erase(source="new")),
    )
    yield Job(
        "erase",
        lambda: words.erase(source="new"),
        ["erase", "--source=new"],
        lambda: (words.observe_event(*new, source="new"), words.wait()),
    )
    words.wait(), words.delete(), quietly(copy.delete)()


def fused(client: ostend.Client, size: int, folder: Path) -> Iterator[Job]:
    fusion, rows, out = client.fusion, [], folder / "model.onnx"
    for n in range(max(32, size)):
        (video := folder / f"{n}.mkv").write_bytes(clip(label := LABELS[n % 4], n))
        rows.append([video, START, END, label])
    tokens = table(folder / "tokens.csv", "video start end label", rows)
    tests = table(folder / "tests.csv", "video start end label", rows[:size])
    given, shares = ostend.read_tokens(tokens), np.full((size, 4), 0.25)

    def train(name: str, system: str) -> object:
        return fusion.train(given, name, system=system, replace=True)

    yield Job(
        "fusion train",
        lambda: train("m", "default"),
        ["fusion", "train", "--replace", "-mm", tokens],
    )
    if "m" not in [model.name for model in fusion.models()]:
        train("m", "default")
    yield Job(
        "fusion classify",
        lambda: list(fusion.classify(given[:size], "m")),
        ["fusion", "classify", "-mm", tests],
    )
    yield Job("fusion consonants", lambda: fusion.consonants(folder / "sound.wav"))
    yield Job("fusion fuse", lambda: fusion.fuse(LABELS, shares, shares))
    yield Job(
        "fusion eval",
        lambda: fusion.evaluate(given, systems=["late"], folds=2, repeats=1),
        ["fusion", "eval", "--system=late", "--folds=2", "--repeats=1", tokens],
    )
    if size == 1:
        yield Job("fusion models", fusion.models, ["fusion", "models"])
        gone = lambda: out.unlink(missing_ok=True)  # noqa: E731
        yield Job("fusion export", lambda: fusion.export("m"), ["fusion", "export", "m", out], gone)
        yield Job(
            "fusion delete",
            lambda: fusion.delete("old"),
            ["fusion", "delete", "-y", "old"],
            lambda: train("old", "late"),
        )


def trained(client: ostend.Client, size: int, folder: Path) -> Iterator[Job]:
    """These need torch. DINOv2 has its true size, but random weights."""
    from transformers import Dinov2Config, Dinov2Model, logging

    logging.disable_progress_bar()
    said = [[path, path.stem.replace("-", " ")] for path in LESSON.glob("new/*.opus")]
    corpus, work = table(folder / "corpus.csv", "audio text", said), folder / "run"
    options = ["--net=small", f"--steps={size}", f"--work={work}", f"--out={folder / 'model'}"]
    fresh = functools.partial(shutil.rmtree, work, ignore_errors=True)
    yield Job("train", command=["train", corpus, *options], before=fresh)
    if size == 1:
        config = Dinov2Config(hidden_size=384, num_attention_heads=6, patch_size=14)
        Dinov2Model(config).save_pretrained(folder / "dinov2")
        yield Job("encoder", command=["encoder", folder / "dinov2", "--home", folder])


def jobs(client: ostend.Client, size: int, folder: Path) -> Iterator[Job]:
    """A size of 1 is a second of sound, a picture or a word."""
    wav(folder / "sound.wav", np.resize(SPEECH, size * RATE))
    for kind in (sounds, sights, taught, learned, fused, trained):
        yield from kind(client, size, folder)
