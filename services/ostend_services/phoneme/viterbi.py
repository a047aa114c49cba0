"""Viterbi decoding over a loop of phones, frame by frame.

A frame is final once every surviving path agrees on it. So the result is exactly that of decoding
the whole recording at once, while memory holds only the frames still in doubt.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostend_services.compiled import compiled
from ostend_services.phoneme.phones import PHONES, SILENCE, STATES, STATES_PER_PHONE
from ostend_services.phoneme.spectrum import Matrix

Doubles = NDArray[np.float64]
Path = NDArray[np.int64]

_PHONES = len(PHONES)


@dataclass(frozen=True)
class PhoneLoop:
    """Log scores, with their weights already applied."""

    prior: Doubles
    """(state): taken from the net's log posterior."""
    stay: Doubles
    leave: Doubles
    bigram: Doubles
    """(phone, next phone)."""

    def stay_in_phone(self) -> Doubles:
        """(phone): the chance of staying that gives one state the mean duration of its three."""
        return np.asarray(1 - 1 / np.exp(-self.leave).reshape(-1, STATES_PER_PHONE).sum(axis=1))


@dataclass(frozen=True)
class Phone:
    index: int
    start: int
    """In 10 ms frames, like `end`."""
    end: int
    mass: Doubles
    """(phone): posteriors summed over its frames."""


class Decoder:
    def __init__(self, loop: PhoneLoop) -> None:
        self._loop = loop
        self._scores = np.zeros(STATES)  # A recording may begin in the middle of any phone.
        self._back = np.zeros((0, STATES), np.uint8)
        self._posteriors = np.zeros((0, _PHONES), np.float32)
        self._state = -1  # At the last final frame.
        self.open = Phone(SILENCE, 0, 0, np.zeros(_PHONES))
        """The final frames of the phone whose end is still in doubt."""

    def push(self, log_states: Matrix, posteriors: Matrix) -> list[Phone]:
        """Take more frames, and return the phones that they make final."""
        loop = self._loop
        back = advance(self._scores, log_states, loop.prior, loop.stay, loop.leave, loop.bigram)
        self._back = np.concatenate([self._back, back])
        self._posteriors = np.concatenate([self._posteriors, posteriors])
        path = trace_back(self._back, *agreed(self._back))
        if not len(path):
            return []
        *finished, self.open = self._phones(path)
        self._state = int(path[-1])
        self._back, self._posteriors = self._back[len(path) :], self._posteriors[len(path) :]
        return finished

    def guess(self) -> list[Phone]:
        """The best path after the final phones. At the end of a recording, it is final too."""
        return self._phones(trace_back(self._back, len(self._back), int(self._scores.argmax())))

    def _phones(self, path: Path) -> list[Phone]:
        first = self.open
        rows, masses = split(path, self._posteriors, self._state, first.index, first.mass)
        phones = [
            Phone(index, first.end + start if n else first.start, first.end + end, mass)
            for n, ((index, start, end), mass) in enumerate(zip(rows.tolist(), masses, strict=True))
        ]
        return [phone for phone in phones if phone.end > phone.start]


@compiled
def advance(
    scores: Doubles,
    log_states: Matrix,
    prior: Doubles,
    stay: Doubles,
    leave: Doubles,
    bigram: Doubles,
) -> NDArray[np.uint8]:
    """Update `scores` through the frames, and return each state's best predecessor at each."""
    back = np.empty((len(log_states), STATES), np.uint8)
    entry, entry_from = np.empty(_PHONES), np.empty(_PHONES, np.int64)
    for t in range(len(log_states)):
        entry[:] = -np.inf
        for phone in range(_PHONES):
            last = (phone + 1) * STATES_PER_PHONE - 1
            leaving, row = scores[last] + leave[last], bigram[phone]
            for following in range(_PHONES):
                score = leaving + row[following]
                better = score > entry[following]
                entry_from[following] = last if better else entry_from[following]
                entry[following] = score if better else entry[following]
        for state in range(STATES - 1, -1, -1):
            if state % STATES_PER_PHONE:
                moved, source = scores[state - 1] + leave[state - 1], state - 1
            else:
                phone = state // STATES_PER_PHONE
                moved, source = entry[phone], entry_from[phone]
            stayed = scores[state] + stay[state]
            back[t, state] = source if moved > stayed else state
            scores[state] = max(moved, stayed) + log_states[t, state] - prior[state]
    return back


@compiled
def agreed(back: NDArray[np.uint8]) -> tuple[int, int]:
    """How many frames all paths share, and the state at the last of those."""
    alive = np.arange(STATES)
    for t in range(len(back) - 1, 0, -1):
        same = True
        for n in range(STATES):
            alive[n] = back[t, alive[n]]
            same &= alive[n] == alive[0]
        if same:
            return t, alive[0]
    return 0, 0


@compiled
def trace_back(back: NDArray[np.uint8], frames: int, state: int) -> Path:
    path = np.empty(frames, np.int64)
    for t in range(frames - 1, -1, -1):
        path[t] = state
        state = back[t, state]
    return path


@compiled
def split(
    path: Path, posteriors: Matrix, state: int, phone: int, mass: Doubles
) -> tuple[Path, Doubles]:
    """Rows of phone, start and end, and their summed posteriors. Row 0 goes on with `phone`."""
    rows, masses = np.zeros((len(path) + 1, 3), np.int64), np.zeros((len(path) + 1, _PHONES))
    n, rows[0, 0] = 0, phone
    for k in range(_PHONES):
        masses[0, k] = mass[k]
    for t in range(len(path)):
        phone = path[t] // STATES_PER_PHONE
        if phone != rows[n, 0] or (path[t] < state and phone != SILENCE):
            n += 1
            rows[n, 0], rows[n, 1] = phone, t
        rows[n, 2], state = t + 1, path[t]
        for k in range(_PHONES):
            masses[n, k] += posteriors[t, k]
    return rows[: n + 1], masses[: n + 1].copy()
