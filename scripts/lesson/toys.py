"""Draws the demo's toys. Each seed gives other proportions, colours and a pose."""

import colorsys
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIDE = 192
_FINE = 4 * SIDE

Point = tuple[float, float]


class Pen:
    """Draws in a square from -1 to 1."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.image = Image.new("RGBA", (_FINE, _FINE))
        self._draw, self._rng = ImageDraw.Draw(self.image), rng
        hue = rng.random()
        self.main, self.dark = (_colour(hue, 0.75, value) for value in (0.85, 0.45))

    def about(self, value: float) -> float:
        return value * self._rng.uniform(0.92, 1.08)

    def oval(self, x: float, y: float, rx: float, ry: float, fill: object = None) -> None:
        self._draw.ellipse(_pixels([(x - rx, y - ry), (x + rx, y + ry)]), fill or self.main)

    def polygon(self, *points: Point, fill: object = None) -> None:
        self._draw.polygon(_pixels(points), fill or self.main)

    def stroke(self, width: float, *points: Point, fill: object = None) -> None:
        self._draw.line(_pixels(points), fill or self.main, round(width * 0.36 * _FINE), "curve")
        for x, y in (points[0], points[-1]):
            self.oval(x, y, width / 2, width / 2, fill)


def dog(pen: Pen) -> None:
    long, tall = pen.about(0.55), pen.about(0.7)
    pen.oval(0, 0.05, long + 0.05, pen.about(0.26))
    for x in (-long + 0.1, -long + 0.32, long - 0.32, long - 0.1):
        pen.stroke(0.14, (x, 0.1), (x, tall))
    pen.stroke(0.09, (-long, -0.05), (-long - 0.28, -pen.about(0.45)))
    pen.stroke(0.3, (long - 0.15, 0), (long + 0.05, -0.42))
    pen.stroke(0.2, (long, -0.42), (long + 0.36, -0.36))
    pen.oval(long - 0.06, -0.36, 0.08, 0.17, pen.dark)


def ball(pen: Pen) -> None:
    pen.oval(0, 0, 0.8, 0.8)
    pen.oval(0, 0, pen.about(0.42), 0.79, pen.dark)
    pen.oval(0, 0, pen.about(0.2), 0.78)


def fish(pen: Pen) -> None:
    deep = pen.about(0.38)
    pen.oval(0.2, 0, pen.about(0.68), deep)
    pen.polygon((-0.3, 0), (-0.95, -deep), (-0.8, 0), (-0.95, deep))
    pen.polygon((0.35, -deep + 0.05), (-0.1, -deep - 0.2), (-0.15, -0.1))
    pen.oval(0.6, -0.08, 0.06, 0.06, pen.dark)


def rocket(pen: Pen) -> None:
    wide, fin = pen.about(0.23), pen.about(0.52)
    pen.polygon((0, -1), (wide, -0.5), (wide, 0.7), (-wide, 0.7), (-wide, -0.5))
    for side in (-1, 1):
        pen.polygon((side * wide, 0.2), (side * fin, 0.95), (0, 0.6), fill=pen.dark)
    pen.oval(0, -0.3, 0.11, 0.11, pen.dark)


def flower(pen: Pen) -> None:
    reach, petal = pen.about(0.58), pen.about(0.27)
    for turn in np.exp(2j * np.pi * np.arange(5) / 5):
        pen.stroke(0.3, (0, 0), (reach * turn.real, reach * turn.imag))
        pen.oval(reach * turn.real, reach * turn.imag, petal, petal)
    pen.oval(0, 0, 0.24, 0.24, pen.dark)


def umbrella(pen: Pen) -> None:
    wide, high = pen.about(0.85), pen.about(0.7)
    arc = np.linspace(0, np.pi, 40)
    pen.stroke(0.09, (0, -0.3), (0, 0.8), (-0.12, 0.92), (-0.26, 0.8), fill=pen.dark)
    pen.polygon(*zip(wide * np.cos(arc), -0.15 - high * np.sin(arc), strict=True))


def ladder(pen: Pen) -> None:
    for x in (-0.25, 0.25):
        pen.stroke(0.1, (x, -0.95), (x, 0.95))
    for y in np.linspace(-0.6, 0.6, 4):
        pen.stroke(0.08, (-0.25, y), (0.25, y), fill=pen.dark)


def render(toy: Callable[[Pen], None], seed: int, view: int) -> Image.Image:
    """The toy on a pale table, lit from the upper left."""
    pen = Pen(np.random.default_rng(seed))
    toy(pen)
    rng = np.random.default_rng([seed, view])
    shift, size = rng.integers(-25, 26, 2).tolist(), (SIDE, SIDE)
    layer = pen.image.rotate(rng.uniform(-20, 20), Image.Resampling.BILINEAR, translate=shift)
    layer = layer.resize(size, Image.Resampling.LANCZOS)
    cover = np.asarray(layer)[..., 3:] / 255
    relief = np.asarray(layer.getchannel("A").filter(ImageFilter.GaussianBlur(5))) / 255
    light = 1 + 1.5 * np.sum(np.gradient(relief), axis=0)
    table = rng.uniform(215, 235) * (1 - 0.15 * np.roll(relief, (4, 4), (0, 1)))
    pixels = np.asarray(layer)[..., :3] * light[..., None] * cover + table[..., None] * (1 - cover)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _pixels(points: object) -> list[float]:
    return (_FINE * (0.5 + 0.36 * np.array(points, float))).ravel().tolist()


def _colour(hue: float, saturation: float, value: float) -> tuple[int, ...]:
    return tuple(round(255 * c) for c in colorsys.hsv_to_rgb(hue, saturation, value))
