"""Synthetic videos of a drawn face, which says four made-up syllables."""

import io
from fractions import Fraction

import av
import cv2
import numpy as np
from PIL import Image

from support import RATE, samples_of

LABELS = ("p", "b", "t", "d")
"""The lips show only which of the pairs it is. The sound tells all four apart."""
START, END, SECONDS = 0.6, 0.8, 1.4


def face(opening=0.0, width=1.0, shift=0):
    image = np.full((192, 240, 3), (70, 140, 190), np.uint8)

    def oval(x, y, a, b, colour):
        centre, axes = (
            (round(16 * (120 + x + shift)), 16 * (96 + y)),
            (round(16 * a), round(16 * b)),
        )
        cv2.ellipse(image, centre, axes, 0, 0, 360, colour, -1, cv2.LINE_AA, 4)

    oval(0, -12, 58, 66, (50, 35, 25))
    oval(0, 4, 50, 66, (215, 170, 140))
    for side in (-1, 1):
        oval(21 * side, -13, 15, 9, (160, 120, 100))
        oval(22 * side, -24, 14, 3, (70, 50, 40))
        oval(21 * side, -12, 8, 4, (50, 40, 35))
    oval(0, 17, 10, 3, (150, 110, 90))
    oval(0, 37, 17 * width, 5 + 6 * opening, (175, 85, 85))
    oval(0, 37, 13 * width, 0.7 + 5 * opening, (60, 30, 30))
    return cv2.GaussianBlur(image, (0, 0), 1.2)


def pictures(label, times, rng):
    shift, size = rng.uniform(-8, 8), rng.uniform(0.8, 1.1)
    for seconds in times:
        moved = size * np.exp(-(((seconds - (START + END) / 2) / 0.09) ** 2))
        yield face(moved, 1, shift) if label in "pb" else face(0, 1 + 0.4 * moved, shift)


def sound(label, rng):
    seconds = np.arange(round(SECONDS * RATE)) / RATE
    hz = {"p": 500, "b": 900, "t": 1700, "d": 3000}[label] * rng.uniform(0.95, 1.05)
    tone = np.sin(2 * np.pi * hz * seconds) * ((seconds > START) & (seconds < END))
    return (0.2 * tone + 0.001 * rng.standard_normal(len(tone))).astype(np.float32)


def video_file(frames, times, samples=None, sound_from=0.0, turns=0, container="matroska"):
    """With `turns`, the pixels are stored on their side, as a phone does."""
    frames, file = [np.rot90(frame, -turns) for frame in frames], io.BytesIO()
    with av.open(file, "w", container) as out:
        picture = out.add_stream("libx264", options={"crf": "18", "preset": "ultrafast"})
        picture.cctx.height, picture.cctx.width = frames[0].shape[:2]
        picture.time_base = picture.cctx.time_base = Fraction(1, 1000)
        picture.set_display_rotation(90 * turns)
        track = None if samples is None else out.add_stream("pcm_s16le", RATE, layout="mono")
        for pixels, seconds in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
            frame.pts, frame.time_base = round(1000 * seconds), Fraction(1, 1000)
            out.mux(picture.encode(frame))
        out.mux(picture.encode(None))
        if track:
            first = round(sound_from * RATE)
            frame = av.AudioFrame.from_ndarray(samples[None, first:], "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, first, Fraction(1, RATE)
            out.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


def clip(label, seed, times=None, change=lambda frame, seconds: frame, silent=False, **options):
    rng = np.random.default_rng(seed)
    times = np.arange(0, SECONDS, 0.04) if times is None else times
    samples, frames = sound(label, rng), map(change, pictures(label, times, rng), times)
    return video_file(frames, times, None if silent else samples, **options)


def film(events, blank=False):
    """Each event's picture is on show from just before it is said, after a blank frame."""
    frames, times, sounds, now = [], [], [], 0.0
    for event in events:
        picture = np.asarray(Image.open(event.images[0]).convert("RGB").resize((200, 200)))
        frames += [0 * picture, picture * (not blank)]
        times += [now, now + 0.3]
        sounds.append(np.pad(samples_of(event.audio), (RATE * 4 // 5, 0)))
        now += len(sounds[-1]) / RATE
    return video_file(frames, times, np.concatenate(sounds))
