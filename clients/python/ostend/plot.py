"""Pictures of results."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ostend.errors import InputError, OstendError
from ostend.notation import IPA
from ostend.results import Accuracy, Analysis, Sight

MAX_SECONDS = 60


def draw(analysis: Analysis, path: Path, ipa: bool = False) -> None:
    """The phone posteriors under the spectrogram."""
    seconds = len(analysis.posteriors) / 100
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError("BAD_SPAN", f"a plot shows from 10 ms to {MAX_SECONDS} s of sound")
    name = IPA.__getitem__ if ipa else str
    figure = _figure(max(8, 1 + 3 * seconds), 9)
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 5))
    loudest, rows = float(analysis.spectrogram.max()), len(analysis.symbols)
    above.imshow(
        analysis.spectrogram.T,
        "gray_r",
        aspect="auto",
        origin="lower",
        extent=(0, seconds, 0, analysis.spectrogram.shape[1]),
        vmin=loudest - 60,
    )
    above.set_ylabel("mel band, 60 to 7600 Hz")
    extent = (0, seconds, rows - 0.5, -0.5)
    below.imshow(
        analysis.posteriors.T,
        "Blues",
        aspect="auto",
        extent=extent,
        vmin=0,
        vmax=1,
        interpolation="nearest",
    )
    below.set_yticks(range(rows), list(map(name, analysis.symbols)), fontsize=8)
    below.grid(axis="y", linewidth=0.3, alpha=0.5)
    below.set(xlabel="seconds", ylabel="posterior probability")
    phones = analysis.recognition.phones
    above.vlines(
        [p.start for p in phones[1:]], 0, analysis.spectrogram.shape[1], "tab:orange", linewidth=0.6
    )
    spoken = [p for p in phones if p.phone != "SIL"]
    labels = above.secondary_xaxis("top")
    labels.set_ticks([(p.start + p.end) / 2 for p in spoken], [name(p.phone) for p in spoken])
    labels.tick_params(length=0, labelsize=8, labelrotation=0 if ipa else 90)
    figure.savefig(path, dpi=110)


def draw_sight(sight: Sight, path: Path) -> None:
    """The picture with its outline, its mask, and its shape: a histogram if it is the paper's."""
    figure = _figure(11, 3.8)
    from matplotlib.image import imread

    picture, mask, shape = figure.subplots(1, 3)
    picture.imshow(imread(io.BytesIO(sight.image), "jpeg"))  # Pillow goes by the content.
    picture.set_title("picture")
    if sight.outline is not None:
        picture.fill(*sight.outline.T, fill=False, edgecolor="magenta", linewidth=1.2)
        mask.imshow(imread(io.BytesIO(sight.mask)), "gray")
        mask.set_title(f"mask, quality {sight.quality:.2f}")
    picture.axis("off")
    mask.axis("off")
    if sight.shape.min() >= 0 and len(sight.shape) == 256:
        shape.imshow(
            sight.shape.reshape(16, 16),
            "Blues",
            origin="lower",
            extent=(0, 180, 0, 2.5),
            aspect="auto",
        )
        shape.set(
            title="pairs of boundary points",
            xlabel="angle between edges",
            ylabel="distance over the mean",
        )
    else:
        shape.stairs(sight.shape, fill=True)
        shape.set(title="shape vector", xlabel="dimension")
    figure.savefig(path, dpi=110)


def draw_accuracies(accuracies: Sequence[Accuracy], path: Path) -> None:
    """Accuracy against SNR, with a cross wherever fusion is catastrophic."""
    figure = _figure(9, 5.5)
    axes, levels = figure.subplots(), list(dict.fromkeys(a.snr_db for a in accuracies))
    for n, system in enumerate(dict.fromkeys(a.system for a in accuracies)):
        own, ours = [a for a in accuracies if a.system == system], system.startswith("default")
        line = ":" if "audio" in system else "--" if "video" in system else "-"
        style = {"color": "black" if ours else f"C{n}", "linewidth": 2.2 if ours else 1.2}
        means, deviations = [100 * a.mean for a in own], [100 * a.deviation for a in own]
        axes.errorbar(range(len(own)), means, deviations, fmt=f".{line}", label=system, **style)
    if bad := [(levels.index(a.snr_db), 100 * a.mean) for a in accuracies if a.catastrophic]:
        axes.plot(*zip(*bad, strict=True), "rx", markersize=8, label="below one stream alone")
    axes.set_xticks(range(len(levels)), ["clean" if s is None else f"{s:g}" for s in levels])
    axes.set(xlabel="SNR, dB", ylabel="% right")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False, handlelength=3)
    figure.savefig(
        path, dpi=110, format=path.suffix[1:] if path.suffix in (".pdf", ".svg") else "png"
    )


def _figure(width: float, height: float) -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise OstendError(
            "NOT_INSTALLED", "plots need matplotlib: pip install matplotlib"
        ) from None
    return Figure(figsize=(width, height), layout="constrained")
