"""The whole recipe: label, align, train, fit the embedding, export and measure."""

import functools
import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from ostend_services.errors import BadInput
from ostend_services.media import audio
from ostend_services.phoneme.features import FRONT_ENDS
from ostend_services.phoneme.model import Model
from ostend_services.phoneme.training import (
    align,
    corpora,
    embedding,
    export,
    fit,
    scoring,
    synthetic,
)
from ostend_services.phoneme.training.background import write_background
from ostend_services.phoneme.training.batches import Batches
from ostend_services.phoneme.training.default_network import DefaultNetwork, small_network
from ostend_services.phoneme.training.network import Network
from ostend_services.phoneme.training.paper_network import PaperNetwork
from ostend_services.phoneme.training.phone_loop import count_loop
from ostend_services.runtime.cpu import cores

NETWORKS: dict[str, Callable[[], Network]] = {
    "default": DefaultNetwork,
    "small": small_network,
    "paper": PaperNetwork,
}
_SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a")

Item = TypeVar("Item")
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Plan:
    corpora: Sequence[Path]
    out: Path
    work: Path
    net: str
    steps: int
    noise: Path | None = None
    untranscribed: Path | None = None
    hold_out: frozenset[str] = frozenset()
    synthetic: bool = False


def train(plan: Plan, progress: Progress, say: Callable[[str], None]) -> None:
    """Every stage but the last two keeps its work in `plan.work`, and goes on from there."""
    if plan.synthetic:
        synthetic.check()
    recordings = [recording for path in plan.corpora for recording in corpora.read_corpus(path)]
    if unknown := plan.hold_out - {recording.talker for recording in recordings}:
        message = (
            f"there is no talker {min(unknown)!r}; they have names like {recordings[0].talker!r}"
        )
        raise BadInput("NO_TALKER", message)
    noises = [corpora.samples_of(path) for path in _sounds(plan.noise)]
    try:
        for folder in (plan.work / "aligned", plan.out):
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput("CANNOT_WRITE", f"{error.filename}: {error.strerror}") from error
    recordings += _labelled(plan, progress)
    aligned = _aligned(recordings, plan.work / "aligned", progress)
    corpus = [item for item in aligned if item.talker not in plan.hold_out]
    if not corpus:
        raise BadInput("NO_CORPUS", "no recording that is left for training fits its text")
    hours = sum(len(item.pcm) for item in corpus) / audio.RATE / 3600
    say(f"{len(aligned)} of {len(recordings)} recordings aligned; training on {hours:.2f} hours")

    torch.manual_seed(0)
    torch.set_num_threads(cores())
    network = NETWORKS[plan.net]()
    batches = Batches(FRONT_ENDS[network.front_end], corpus, noises, seed=0)
    checkpoint = plan.work / f"{plan.out.resolve().name}.{plan.net}.pt"
    losses = []
    for count, (step, loss) in enumerate(fit.fit(network, batches, plan.steps, checkpoint)):
        if count == 0 and step > 1:
            say(f"resuming after step {step - 1}")
        progress(f"training, loss {loss:.2f}", step / plan.steps)
        losses.append(loss)
        if step % 500 == 0 or step == plan.steps:
            say(f"step {step} of {plan.steps}: loss {sum(losses) / len(losses):.3f}")
            losses = []

    embedder = _embedder(network, corpus, noises, plan, progress)
    progress("exporting", 0)
    calibration = torch.from_numpy(batches.draw(fit.ROWS, fit.FRAMES)[0])
    export.export(
        export.Served(network, embedder),
        count_loop(corpus, *network.decoding),
        calibration,
        plan.out,
    )
    write_background(corpus, plan.out)
    say(f"wrote {plan.out}; use it with OSTEND_PHONEME_MODEL={plan.out}")
    model = Model(plan.out)
    for talker in _shown("measuring", sorted(plan.hold_out), len(plan.hold_out), progress):
        errors, phones = scoring.phone_errors(model, [a for a in aligned if a.talker == talker])
        say(f"held-out talker {talker}: {errors} errors in {phones} phones")


def _embedder(
    network: Network,
    corpus: Sequence[align.Aligned],
    noises: Sequence[audio.Samples],
    plan: Plan,
    progress: Progress,
) -> embedding.Embedder:
    batches = Batches(FRONT_ENDS[network.front_end], embedding.labelled_by_word(corpus), noises, 1)
    rounds, phrases = min(150, 1 + plan.steps // 20), synthetic.phrases(np.random.default_rng(0))
    total = rounds + 2 * rounds * plan.synthetic
    heard = [
        embedding.hear(network, batches)
        if n < rounds
        else embedding.hear_phrases(network, batches, phrases, n)
        for n in _shown("listening", range(total), total, progress)
    ]
    embedder, updates = embedding.Embedder(heard[0][0].shape[1]), 20 * rounds
    fitting = embedding.fit_embedder(embedder, heard, updates)
    list(_shown("fitting the embedding", fitting, updates, progress))
    return embedder


def _labelled(plan: Plan, progress: Progress) -> list[corpora.Recording]:
    if plan.untranscribed is None:
        return []
    table = plan.work / f"{plan.untranscribed.resolve().name}.model-labelled.csv"
    if not table.exists():
        from ostend_services.phoneme.training.transcribe import transcribe

        files = _sounds(plan.untranscribed)
        list(_shown("labelling", transcribe(files, table), len(files), progress))
    return corpora.read_corpus(table)


def _aligned(
    recordings: Sequence[corpora.Recording], cache: Path, progress: Progress
) -> list[align.Aligned]:
    """PocketSphinx holds the GIL, so each core has a process."""
    missing = [r for r in dict.fromkeys(recordings) if not align.cache_path(r, cache).exists()]
    pool = ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn"))
    try:
        jobs = pool.map(functools.partial(align.align_to_cache, cache=cache), missing)
        list(_shown("aligning", jobs, len(missing), progress))
    finally:
        pool.shutdown(cancel_futures=True)
    return [item for recording in recordings if (item := align.load(recording, cache)).words]


def _sounds(folder: Path | None) -> list[Path]:
    if folder is None:
        return []
    found = sorted(p for p in folder.rglob("[!.]*") if p.suffix.lower() in _SOUND_SUFFIXES)
    if not found:
        raise BadInput("NO_CORPUS", f"{folder}: found no sound files")
    return found


def _shown(stage: str, items: Iterable[Item], total: int, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        progress(stage, done / total)
        yield item
