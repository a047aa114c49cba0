"""What one would do without Ostend: transcribe with whisper-tiny, and count words against things.

It is told each event's class and that each class has one name. Ostend is told neither.
"""

import re
import time
from collections import Counter

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from common import heading, parser, row, samples_of, server
from lessons import Set
from ostend_services.lexicon.learning.information import mutual_information
from ostend_services.media.audio import RATE
from ostend_services.runtime.cpu import cores


def transcripts(files, language: str | None) -> list[set[str]]:
    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model, texts = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny"), []
    for first in range(0, len(files), 8):
        sounds = [samples_of(file) for file in files[first : first + 8]]
        features = processor(sounds, sampling_rate=RATE, return_tensors="pt").input_features
        with torch.no_grad():
            tokens = model.generate(features, language=language, max_new_tokens=32)
        texts += processor.batch_decode(tokens, skip_special_tokens=True)
    return [set(re.findall(r"\w+", text.casefold())) for text in texts]


def classes_named(source: Set, heard: list[set[str]]) -> int:
    """A class is named if its most telling word is mostly written where the name was said."""
    kinds = np.array([event.images[0].parts[-3] for event in source.events])
    counts = Counter(word for words in heard for word in words)
    places = {w: np.array([w in words for words in heard]) for w, n in counts.items() if n > 2}
    named = 0
    for kind, names in source.names.items():
        shown = kinds == kind
        best = max(
            places.values(),
            key=lambda at, s=shown: mutual_information(at, s) * (at[s].mean() > at.mean()),
        )
        said = [bool(names & {w[0] for w in source.truth[e.audio]}) for e in source.events]
        named += np.array(said)[best].mean() > 0.8
    return named


def main() -> None:
    data = parser(__doc__).parse_args().data
    torch.set_num_threads(cores())
    heading("Set", "Ostend: classes named", "Seconds", "whisper-tiny: classes named", "Seconds")
    # Whisper has no Mboshi. Of its languages, Lingala is the nearest.
    for name, language in (("libri", "en"), ("mboshi", "ln")):
        source = Set(data, name)
        with server() as (client, _, _):
            began = time.perf_counter()
            marks = source.judged(client.lexicon().learn(source.events).words)
        own, began = time.perf_counter() - began, time.perf_counter()
        theirs = classes_named(source, transcripts([e.audio for e in source.events], language))
        named = len({mark.thing for mark in marks if mark.names_it})
        row(name, named, own, theirs, time.perf_counter() - began)


if __name__ == "__main__":
    main()
