"""The paper's exhaustive search: every run of phones in one utterance against every other's."""

import numpy as np

from ostend_services.compiled import compiled
from ostend_services.segment.distances import DETAIL_A_FRAME, LEAST_PROBABILITY, SILENCE, detail_of
from ostend_services.segment.frames import Detail, Floats, Frames, Ints

MIN_PHONES, MAX_PHONES, MAX_FRAMES = 3, 12, 100
NATS_A_FRAME = 0.4
"""Two runs recur if their distance is under this for each 10 ms of their mean length."""


def shared_phrases(a: Frames, b: Frames, max_matches: int) -> Floats:
    """As `recurrence.shared_stretches`. The score is how far within the threshold they are."""
    if not (len(a) and len(b)):
        return np.zeros((0, 5), np.float32)
    first, second = detail_of(a), detail_of(b)
    runs, nats = run_distances(first, second)
    spans = np.column_stack(
        [
            detail.path[runs[:, 2 * side + edge], 1 + edge]
            for side, detail in enumerate((first, second))
            for edge in (0, 1)
        ]
    )
    scores = NATS_A_FRAME * (spans @ [-1, 1, -1, 1]) / 2 - nats
    found: list[list[float]] = []
    while len(found) < max_matches and scores.max(initial=0) > 0:
        best = scores.argmax()
        found.append([*(spans[best] // DETAIL_A_FRAME), scores[best]])
        overlaps = (spans[:, ::2] < spans[best, 1::2]) & (spans[best, ::2] < spans[:, 1::2])
        scores[overlaps.any(axis=1)] = 0
    return np.array(found, np.float32).reshape(-1, 5)


def run_distances(a: Detail, b: Detail) -> tuple[Ints, Floats]:
    """Rows of a run's first and last phone in `a` and in `b`, and their d_A, if it is finite."""
    own_a, own_b = (_likelihoods(d.posteriors, d.path, d.path, d.stay, True) for d in (a, b))
    a_as_b = _likelihoods(a.posteriors, a.path, b.path, b.stay, False)
    b_as_a = _likelihoods(b.posteriors, b.path, a.path, a.stay, False).transpose(2, 3, 0, 1)
    i, m, j, n = cells = np.nonzero(np.isfinite(a_as_b) & np.isfinite(b_as_a))
    nats = (own_a[i, m, 0, m] - a_as_b[cells] + own_b[j, n, 0, n] - b_as_a[cells]) / 2
    return np.column_stack([i, i + m, j, j + n]).astype(np.int32), nats


@compiled
def _likelihoods(posteriors: Floats, heard: Ints, model: Ints, stay: Floats, own: bool) -> Floats:
    """Cell (i, m, j, n) is for the frames of phones i to i + m, under the HMM of j to j + n.

    One pass of the Forward algorithm from i and j gives every m and n. If `own`, j is only i.
    """
    starts = 1 if own else len(model)
    table = np.full((len(heard), MAX_PHONES, starts, MAX_PHONES), -np.inf, np.float32)
    alpha = np.empty(MAX_PHONES)
    for i in range(len(heard)):
        frames_in = _run(heard, i)
        for column in range(starts):
            j = i if own else column
            states = _run(model, j)
            alpha[:] = 0
            for m in range(frames_in if states >= MIN_PHONES else 0):
                for t in range(heard[i + m, 1], min(heard[i + m, 2], len(posteriors))):
                    for n in range(states - 1, -1, -1):
                        phone = model[j + n, 0]
                        entering = 1.0 if n == 0 and t == heard[i, 1] else 0.0
                        if n:
                            entering = alpha[n - 1] * (1 - stay[model[j + n - 1, 0]])
                        emitting = max(posteriors[t, phone], LEAST_PROBABILITY)
                        alpha[n] = (alpha[n] * stay[phone] + entering) * emitting
                for n in range(MIN_PHONES - 1, states if m >= MIN_PHONES - 1 else 0):
                    if alpha[n] > 1e-100:  # Anything less is far beyond the threshold.
                        table[i, m, column, n] = np.log(alpha[n])
                if alpha.max() < 1e-100:
                    break
    return table


@compiled
def _run(path: Ints, first: int) -> int:
    """How many phones from `first` on a run may take in."""
    count = 0
    while (
        count < min(MAX_PHONES, len(path) - first)
        and path[first + count, 0] != SILENCE
        and path[first + count, 2] - path[first, 1] <= MAX_FRAMES
    ):
        count += 1
    return count
