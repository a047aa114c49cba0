"""Stretches that two utterances share, by local alignment (Smith and Waterman) of their frames."""

import numpy as np

from ostend_services.compiled import compiled
from ostend_services.segment.frames import Floats, Frames

SAME_SOUND = np.float32(0.35)
"""Frames with a larger cosine add to a stretch's score, and others take from it."""
WARP_PENALTY = np.float32(0.08)
MIN_FRAMES = 6


def shared_stretches(a: Frames, b: Frames, max_matches: int) -> Floats:
    """Rows of start and end frame in `a`, the same in `b`, and the score; the best first."""
    return _best_stretches(
        score_table(a.embeddings @ b.embeddings.T, a.speech, b.speech), max_matches
    )


@compiled
def score_table(cosines: Floats, speech_a: Floats, speech_b: Floats) -> Floats:
    """Cell (i + 2, j + 2) is the score of the best stretch that ends on frames i and j."""
    table = np.zeros((len(speech_a) + 2, len(speech_b) + 2), np.float32)
    for i in range(len(speech_a)):
        twice_above, above, row, weight = table[i], table[i + 1], table[i + 2], speech_a[i]
        for j in range(len(speech_b)):
            before = max(above[j + 1], max(above[j], twice_above[j + 1]) - WARP_PENALTY)
            gain = cosines[i, j] * min(weight, speech_b[j]) - SAME_SOUND
            row[j + 2] = max(before + gain, np.float32(0))
    return table


@compiled
def _best_stretches(table: Floats, max_matches: int) -> Floats:
    """Trace back from the highest cells in turn, stopping at frames that are already used."""
    ends = np.empty(len(table), np.int64)
    peaks = np.empty(len(table), np.float32)
    for i in range(len(table)):
        ends[i] = table[i].argmax()
        peaks[i] = table[i, ends[i]]
    used_a, used_b = np.zeros(table.shape[0], np.bool_), np.zeros(table.shape[1], np.bool_)
    found, count = np.empty((max_matches, 5), np.float32), 0
    while count < max_matches and peaks.max() > 0:
        last_a = int(peaks.argmax())
        last_b, peaks[last_a] = ends[last_a], 0
        i, j, first_a, first_b = last_a, last_b, last_a, last_b
        while table[i, j] > 0 and not (used_a[i] or used_b[j]):
            first_a, first_b = i, j
            slow, fast = table[i - 1, j - 2] - WARP_PENALTY, table[i - 2, j - 1] - WARP_PENALTY
            if table[i - 1, j - 1] >= max(slow, fast):
                i, j = i - 1, j - 1
            else:
                i, j = (i - 1, j - 2) if slow >= fast else (i - 2, j - 1)
        score = table[last_a, last_b] - table[i, j]
        if score > 0 and min(last_a - first_a, last_b - first_b) + 1 >= MIN_FRAMES:
            used_a[first_a : last_a + 1] = True
            used_b[first_b : last_b + 1] = True
            peaks[first_a : last_a + 1] = 0
            found[count, 0], found[count, 1] = first_a - 2, last_a - 1
            found[count, 2], found[count, 3] = first_b - 2, last_b - 1
            found[count, 4] = score
            count += 1
    return found[:count]
