"""Fusion on GRID: accuracy in unknown noise and spoiled video, the SNR estimate, speed, and the
paper's table 2."""

import io
import time
from collections import defaultdict
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from common import heading, parser, percent, row, rows, samples_of, server
from ostend import Mouths, Pcm, Token
from ostend.plot import draw_accuracies
from ostend_services.fusion import mouth
from ostend_services.media import video
from ostend_services.media.audio import RATE

SOUNDS = [("clean", 0), *((kind, snr) for kind in ("white", "babble", "siren") for snr in (5, -5))]
SIGHTS = {
    "blurred": lambda frame, rng: cv2.GaussianBlur(frame, (0, 0), 3),
    "dark": lambda frame, rng: (frame / 8 + rng.normal(0, 2, frame.shape)).clip(0).astype(np.uint8),
    "mouth covered": lambda frame, rng: cv2.rectangle(
        frame, (120, 200), (200, 240), (200, 150, 120), -1
    ),
}


def reencoded(path: Path, change) -> bytes:
    rng, file = np.random.default_rng(0), io.BytesIO()
    frames = [change(frame.pixels(360), rng) for frame in video.decode_file(path.read_bytes())]
    with av.open(file, "w", "mp4") as out:
        stream = out.add_stream("libx264", Fraction(25), options={"preset": "veryfast"})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        for frame in frames:
            out.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        out.mux(stream.encode(None))
    return file.getvalue()


class Grid:
    def __init__(self, data: Path) -> None:
        self.folder, self._rng = data / "grid", np.random.default_rng(1)
        self._babble, self._said = samples_of(data / "noise/babble.opus"), defaultdict(list)
        for r in rows(self.folder / "words.csv"):
            self._said[r["clip"]] += [round(float(r[k]) * RATE) for k in ("start", "end")]
        self._crops: dict[Path, Mouths | Path] = {}

    def tokens(self, name: str) -> list[Token]:
        return [
            Token(
                self.folder / r["video"],
                float(r["start"]),
                float(r["end"]),
                r["label"],
                fold=r["fold"],
            )
            for r in rows(self.folder / "consonants.csv")
            if r["label"] in list("pbmtdnkg") and (name == "all" or r["word"] in list("bdpt"))
        ]

    def crops(self, path: Path) -> Mouths | Path:
        """Found once, as the service would find them, to save doing so for every sound."""
        if path not in self._crops:
            found = mouth.track(video.decode_file(path.read_bytes()), lambda _: True)
            self._crops[path] = (
                Mouths(list(found.crops))
                if found.seconds[0] == 0 and len(found.seconds) > 73
                else path
            )
        return self._crops[path]

    def sound(self, path: Path, kind: str, snr_db: float) -> Pcm:
        clean, rng = samples_of(path), self._rng
        seconds = np.arange(len(clean)) / RATE + rng.uniform(0, 9)
        if kind == "clean":
            return Pcm(clean, RATE)
        if kind == "siren":  # A wavering tone with harmonics, like nothing in training.
            noise = np.sin(2 * np.pi * (700 * seconds + 40 * np.sin(2 * np.pi * seconds))) ** 5
        elif kind == "white":
            noise = rng.standard_normal(len(clean))
        else:
            noise = np.roll(self._babble, rng.integers(len(self._babble)))[: len(clean)]
        said = self._said[path.stem]
        return Pcm(
            clean + noise * clean[min(said) : max(said)].std() / noise.std() / 10 ** (snr_db / 20),
            RATE,
        )


def accuracy(client, grid: Grid, name: str) -> None:
    tokens, right = grid.tokens(name), defaultdict(list)
    conditions = [(sound, "") for sound in SOUNDS]
    conditions += [(("white", 5), sight) for sight in SIGHTS if name == "letters"]
    for fold in "01234" if name == "letters" else "4":
        client.fusion.train([t for t in tokens if t.fold != fold], name, replace=True)
        held = [t for t in tokens if t.fold == fold]
        for sound, sight in conditions:
            paths = dict.fromkeys(t.video for t in held)
            seen = {p: reencoded(p, SIGHTS[sight]) if sight else grid.crops(p) for p in paths}
            heard = {p: grid.sound(p, *sound) for p in paths}
            tests = [Token(seen[t.video], t.start, t.end, audio=heard[t.video]) for t in held]
            for t, d in zip(held, client.fusion.classify(tests, name), strict=True):
                flags = [label == t.label for label in (d.label, d.audio_label, d.video_label)]
                right[sound, sight].append([*flags, d.probability])
    for ((kind, snr), sight), found in right.items():
        row(
            name,
            kind if kind == "clean" else f"{kind}, {snr} dB",
            sight,
            *map(percent, zip(*found, strict=True)),
        )


def snr_errors(client, grid: Grid) -> None:
    heading("Mean error of the SNR, dB", *(f"at {snr}" for snr in range(-5, 21, 5)))
    for kind in ("white", "babble"):
        errors = []
        for snr in range(-5, 21, 5):
            tests = [
                Token(None, t.start, t.end, audio=grid.sound(t.video, kind, snr))
                for t in grid.tokens("letters")[::3]
            ]
            errors.append(
                float(
                    np.mean([abs(d.snr_db - snr) for d in client.fusion.classify(tests, "letters")])
                )
            )
        row(kind, *errors)


def speed(grid: Grid) -> None:
    tokens = [token for token in grid.tokens("all") if token.label != "m"][::26][:200]
    heading("On one core", "Figure")
    with server("fusion", one_core=True) as (client, _, _):
        began = time.perf_counter()
        client.fusion.train(tokens, "timed")
        row("Training on 200 tokens in 200 clips, s", time.perf_counter() - began)
        large = [
            reencoded(t.video, lambda f, _: cv2.resize(f[60:262], (1920, 1080))) for t in tokens[:3]
        ]
        for size, clips in (("360 x 288", [t.video for t in tokens[:30]]), ("1920 x 1080", large)):
            tests = [
                Token(clip, t.start, t.end, audio=t.video)
                for clip, t in zip(clips, tokens, strict=False)
            ]
            began = time.perf_counter()
            assert all(d.video_label for d in client.fusion.classify(tests, "timed"))
            row(f"{size} clips, times real time", 3 * len(clips) / (time.perf_counter() - began))


def table_2(client, grid: Grid, name: str, plot: Path | None) -> None:
    """`all` has two folds of its five, each tested by a model of the other, for speed."""
    tokens = [t for t in grid.tokens(name) if name == "letters" or t.fold in "01"]
    found, cells = (
        client.fusion.evaluate(tokens, repeats=3 if name == "letters" else 2),
        defaultdict(list),
    )
    for a in found:
        cells[a.system].append(
            f"{100 * a.mean:.1f} ±{100 * a.deviation:.1f}{' !' * a.catastrophic}"
        )
    heading(name, "5 dB", "10 dB", "15 dB", "20 dB", "clean")
    for system, some in cells.items():
        row(system, *some)
    if plot:
        draw_accuracies(found, plot)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=["accuracy", "speed", "paper"])
    arguments.add_argument("--plot", type=Path, help="where to draw table 2 for the letters")
    given = arguments.parse_args()
    grid = Grid(given.data)
    with server("fusion") as (client, _, _):
        if "accuracy" in given.parts:
            heading("Set", "Sound", "Picture", "Fused %", "Sound %", "Lips %", "Mean probability %")
            accuracy(client, grid, "letters")
            accuracy(client, grid, "all")
            snr_errors(client, grid)
        if "paper" in given.parts:
            table_2(client, grid, "letters", given.plot)
            table_2(client, grid, "all", None)
    if "speed" in given.parts:
        speed(grid)


if __name__ == "__main__":
    main()
