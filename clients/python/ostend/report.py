"""A lexicon as one HTML page that needs nothing else."""

import base64
from collections.abc import Sequence

import jinja2
import numpy as np

from ostend.results import Evidence, Surface

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("ostend"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_RAMP = np.array([[247, 249, 251], [158, 202, 225], [33, 113, 181], [8, 37, 84]])


def page(name: str, words: Sequence[Evidence]) -> str:
    template = _PAGES.get_template("report.html")
    return template.render(name=name, words=words, url=data_url, plot=surface_url)


def data_url(file: bytes) -> str:
    """For a WAV, PNG or JPEG file."""
    kind = {b"RIFF": "audio/wav", b"\x89PNG": "image/png"}.get(file[:4], "image/jpeg")
    return f"data:{kind};base64,{base64.b64encode(file).decode()}"


def surface_url(surface: Surface) -> str:
    """A heat map in SVG, with the peak ringed."""
    bits = surface.bits.clip(0)
    levels = np.rint(24 * bits / max(float(bits.max()), 1e-9)).astype(int)
    stops = np.linspace(0, 24, len(_RAMP))
    colours = [
        "#" + bytes(round(np.interp(level, stops, channel)) for channel in _RAMP.T).hex()
        for level in range(25)
    ]
    paths = [
        (colours[level], "".join(f"M{x} {y}h1v1h-1z" for x, y in np.argwhere(levels == level)))
        for level in np.unique(levels)
    ]
    peak = np.unravel_index(bits.argmax(), bits.shape)
    svg = _PAGES.get_template("surface.svg").render(
        surface=surface, paths=paths, peak=peak, colours=colours
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
