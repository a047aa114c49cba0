"""Phone error of an exported model against alignments."""

import itertools
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from ostend_services.phoneme.model import Model
from ostend_services.phoneme.phones import SILENCE, STATES_PER_PHONE
from ostend_services.phoneme.recognizer import Recognizer
from ostend_services.phoneme.training.align import UNKNOWN, Aligned


def phone_errors(model: Model, corpus: Sequence[Aligned]) -> tuple[int, int]:
    """Edit distance and reference length, on the recordings whose words are all known."""
    errors = length = 0
    for item in corpus:
        if UNKNOWN not in item.states:
            heard = Recognizer(model).finish((item.pcm / 32768).astype(np.float32)).phones
            wanted = spoken(item.states.tolist())
            errors += Levenshtein.distance(wanted, [p.index for p in heard if p.index != SILENCE])
            length += len(wanted)
    return errors, length


def spoken(states: Sequence[int]) -> list[int]:
    entered = (state for state, _ in itertools.groupby(states) if state % STATES_PER_PHONE == 0)
    return [state // STATES_PER_PHONE for state in entered if state // STATES_PER_PHONE != SILENCE]
