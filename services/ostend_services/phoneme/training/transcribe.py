"""Gives untranscribed English recordings model-labelled text, so that they can be aligned too."""

import csv
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

from ostend_services.media import audio
from ostend_services.phoneme.training.corpora import samples_of
from ostend_services.phoneme.training.fit import fast_arithmetic

TEACHER = "facebook/wav2vec2-base-960h"


def transcribe(files: Sequence[Path], table: Path) -> Iterator[Path]:
    """Write `table` with columns audio and text, yielding each file as it is done."""
    processor = Wav2Vec2Processor.from_pretrained(TEACHER)
    teacher = Wav2Vec2ForCTC.from_pretrained(TEACHER)
    rows = [("audio", "text")]
    for path in files:
        samples = samples_of(path, 60)
        heard = processor(samples, sampling_rate=audio.RATE, return_tensors="pt")
        with torch.no_grad(), fast_arithmetic():
            letters = teacher(heard.input_values).logits.argmax(-1)
        if text := processor.batch_decode(letters)[0]:
            rows.append((os.path.relpath(path.resolve(), table.parent.resolve()), text))
        yield path
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
