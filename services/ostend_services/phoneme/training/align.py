"""Forced alignment with PocketSphinx, which gives every 10 ms frame its phone state."""

import functools
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pocketsphinx
from numpy.typing import NDArray

from ostend_services.media import audio
from ostend_services.phoneme.phones import PHONES, SILENCE, STATES_PER_PHONE
from ostend_services.phoneme.training.corpora import Recording, samples_of

UNKNOWN = -1
"""The label of a frame that no loss may use."""


@dataclass(frozen=True)
class Aligned:
    talker: str
    pcm: NDArray[np.int16]
    states: NDArray[np.signedinteger]
    """One a frame; UNKNOWN inside a word that the dictionary lacks."""
    words: list[str]
    word_frames: NDArray[np.int32]
    """(word, 2): each word's first frame, and the one after its last."""


def cache_path(recording: Recording, cache: Path) -> Path:
    key = f"{recording.audio.resolve()}\n{recording.text}"
    return cache / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"


def align_to_cache(recording: Recording, cache: Path) -> None:
    """Align one recording unless that is done. One that cannot be aligned is kept with no words."""
    path = cache_path(recording, cache)
    if path.exists():
        return
    pcm = audio.to_int16(samples_of(recording.audio, 120))
    states, words, frames = _align(pcm, re.findall(r"[^\W_]+(?:'\w+)?", recording.text.lower()))
    with path.with_suffix(".part").open("wb") as file:
        np.savez(file, pcm=pcm, states=np.array(states, np.int16), words=words, frames=frames)
    path.with_suffix(".part").replace(path)


def load(recording: Recording, cache: Path) -> Aligned:
    with np.load(cache_path(recording, cache)) as saved:
        frames = saved["frames"].astype(np.int32).reshape(-1, 2)
        return Aligned(
            recording.talker, saved["pcm"], saved["states"], saved["words"].tolist(), frames
        )


def _align(
    pcm: NDArray[np.int16], text: list[str]
) -> tuple[list[int], list[str], list[tuple[int, int]]]:
    decoder = _decoder()
    spelled = [_dictionary_entry(word) for word in text]
    try:
        decoder.set_align_text(" ".join(spelled))
        _decode(pcm)
        decoder.set_alignment()
        _decode(pcm)
    except RuntimeError:  # The text does not fit the sound.
        _decoder.cache_clear()
        return [], [], []
    states: list[int] = []
    words, frames = [], []
    for word in decoder.get_alignment():
        guessed = word.name.startswith("?")
        for phone in word:
            index = PHONES.index(phone.name) if phone.name in PHONES else SILENCE
            for position, state in enumerate(phone):
                label = UNKNOWN if guessed else index * STATES_PER_PHONE + position
                states += [label] * state.duration
        if word.name[0].isalpha():
            words.append(word.name.split("(")[0])
            frames.append((word.start, word.start + word.duration))
    return states, words, frames


def _decode(pcm: NDArray[np.int16]) -> None:
    decoder = _decoder()
    decoder.start_utt()
    decoder.process_raw(pcm.tobytes(), full_utt=True)
    decoder.end_utt()


def _dictionary_entry(word: str) -> str:
    """The word itself or, if the dictionary lacks it, an entry pieced together from shorter words.

    The guess only has to hold the word's place, so that the rest of the sentence can be used.
    """
    decoder = _decoder()
    if decoder.lookup_word(word):
        return word
    if not decoder.lookup_word(f"?{word}"):
        phones: list[str] = []
        rest = word
        while rest:
            known = (n for n in range(len(rest), 1, -1) if decoder.lookup_word(rest[:n]))
            size = next(known, 1)
            sounds = (decoder.lookup_word(rest[:size]) or "AH").split()
            # A lone letter is listed by its name: take the consonant from "B IY" or "EH S".
            phones += sounds if size > 1 else [min(sounds, key=lambda p: p[0] in "AEIOU")]
            rest = rest[size:]
        decoder.add_word(f"?{word}", " ".join(phones), False)
    return f"?{word}"


@functools.cache
def _decoder() -> pocketsphinx.Decoder:
    return pocketsphinx.Decoder(samprate=audio.RATE, lm=None, bestpath=False, loglevel="FATAL")
