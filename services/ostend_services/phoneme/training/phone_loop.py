"""The decoder's probabilities, counted from the alignments."""

from collections.abc import Iterable

import numpy as np

from ostend_services.phoneme.phones import SILENCE, STATES, STATES_PER_PHONE
from ostend_services.phoneme.training.align import Aligned
from ostend_services.phoneme.viterbi import PhoneLoop

_PRIOR_WEIGHT = 0.25


def count_loop(corpus: Iterable[Aligned], bigram_weight: float, phone_bonus: float) -> PhoneLoop:
    moves = np.zeros((STATES, STATES))
    for item in corpus:
        known = (item.states[:-1] >= 0) & (item.states[1:] >= 0)
        np.add.at(moves, (item.states[:-1][known], item.states[1:][known]), 1)
    frames = moves.sum(axis=1) + 2
    stay = (moves.diagonal() + 1) / frames
    pairs = moves[STATES_PER_PHONE - 1 :: STATES_PER_PHONE, ::STATES_PER_PHONE] + 1
    # Silence loops in its last state alone. Paths that could linger in any of the three would
    # never meet, and a stream would not learn that its utterance had ended.
    quiet = frames[:STATES_PER_PHONE].sum()
    frames[:STATES_PER_PHONE] = quiet / STATES_PER_PHONE
    stay[:STATES_PER_PHONE] = 1e-30, 1e-30, 1 - min(0.5, pairs[SILENCE].sum() / quiet)
    return PhoneLoop(
        prior=_PRIOR_WEIGHT * np.log(frames / frames.sum()),
        stay=np.log(stay),
        leave=np.log1p(-stay),
        bigram=bigram_weight * np.log(pairs / pairs.sum(axis=1, keepdims=True)) + phone_bonus,
    )
