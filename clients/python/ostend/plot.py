"""A picture of the phone posteriors under the spectrogram."""

from pathlib import Path

from ostend.errors import InputError, OstendError
from ostend.notation import IPA
from ostend.results import Analysis

MAX_SECONDS = 60


def draw(analysis: Analysis, path: Path, ipa: bool = False) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise OstendError(
            "NOT_INSTALLED", "plots need matplotlib: pip install matplotlib"
        ) from None
    seconds = len(analysis.posteriors) / 100
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError("BAD_SPAN", f"a plot shows from 10 ms to {MAX_SECONDS} s of sound")
    name = IPA.__getitem__ if ipa else str
    figure = Figure(figsize=(max(8, 1 + 3 * seconds), 9), layout="constrained")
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
