"""The decoder's probabilities, counted from the alignments."""

from collections.abc import Iterable

import numpy as np

from ostend_services.phoneme.phones import SILENCE, STATES, STATES_PER_PHONE
from ostend_services.phoneme.training.align import Aligned
from ostend_services.phoneme.viterbi import PhoneLoop

PRIOR_WEIGHT, BIGRAM_WEIGHT, PHONE_BONUS = 0.25, 0.8, 3.0
"""These gave about the fewest errors on talkers held out from training."""


def count_loop(corpus: Iterable[Aligned]) -> PhoneLoop:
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
        prior=PRIOR_WEIGHT * np.log(frames / frames.sum()),
        stay=np.log(stay),
        leave=np.log1p(-stay),
        bigram=BIGRAM_WEIGHT * np.log(pairs / pairs.sum(axis=1, keepdims=True)) + PHONE_BONUS,
    )
