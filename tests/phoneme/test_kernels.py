"""The compiled loops against slow, plain references."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ostend_services.phoneme import rasta_plp, spectrum
from ostend_services.phoneme.mel import Mel
from ostend_services.phoneme.phones import PHONES, STATES
from ostend_services.phoneme.viterbi import Decoder, PhoneLoop

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def plain_viterbi(loop, log_states):
    moves = np.full((STATES, STATES), -np.inf)
    for state in range(STATES):
        if state % 3 < 2:
            moves[state, state + 1] = loop.leave[state]
        else:
            moves[state, ::3] = loop.leave[state] + loop.bigram[state // 3]
        moves[state, state] = loop.stay[state]
    scores, back = np.zeros(STATES), []
    for frame in log_states:
        back.append((scores[:, None] + moves).argmax(axis=0))
        scores = (scores[:, None] + moves).max(axis=0) + frame - loop.prior
    path = [scores.argmax()]
    for pointers in back[:0:-1]:
        path.append(pointers[path[-1]])
    return [state // 3 for state in reversed(path)]


@given(seeds, st.integers(1, 80), st.integers(1, 20))
def test_viterbi_in_pieces_is_viterbi_on_the_whole(rng, frames, piece):
    loop = PhoneLoop(*-rng.random((3, STATES)), -3 * rng.random((len(PHONES), len(PHONES))))
    log_states = -10 * rng.random((frames, STATES), np.float32)
    posteriors = rng.random((frames, len(PHONES)), np.float32)
    decoder, phones = Decoder(loop), []
    for n in range(0, frames, piece):
        phones += decoder.push(log_states[n : n + piece], posteriors[n : n + piece])
    phones += decoder.guess()
    assert [p.index for p in phones for _ in range(p.start, p.end)] == plain_viterbi(
        loop, log_states
    )
    for phone in phones:
        assert np.allclose(phone.mass, posteriors[phone.start : phone.end].sum(axis=0), rtol=1e-4)


@given(seeds)
def test_band_powers(rng):
    samples = rng.standard_normal(1000).astype(np.float32)
    frames = [samples[n : n + 400] for n in range(0, 601, 160)]
    spectra = [np.fft.rfft((f - f.mean()) * np.hanning(402)[1:-1], 512) for f in frames]
    expected = np.abs(spectra) ** 2 @ Mel.filters().T
    assert np.allclose(spectrum.band_powers(samples, Mel.filters()), expected, rtol=1e-3)


@given(seeds)
def test_all_pole_cepstra(rng):
    r = np.fft.irfft(rng.random(21) + 0.1)[:12]
    a = np.linalg.solve(r[np.abs(np.subtract.outer(range(11), range(11)))], r[1:])
    log_power = np.log((r[0] - a @ r[1:]) / np.abs(np.fft.rfft(np.r_[1, -a], 4096)) ** 2)
    assert np.allclose(rasta_plp.all_pole_cepstra(r[None].copy())[0], np.fft.irfft(log_power)[:12])


@given(seeds)
def test_rasta_is_its_difference_equation_and_removes_a_fixed_channel(rng):
    logs, expected = rng.standard_normal((30, 3)), [np.zeros(3)]
    for t in range(4, 30):
        expected.append(
            0.94 * expected[-1] + np.array([-2, -1, 0, 1, 2]) @ logs[t - 4 : t + 1] / 10
        )
    assert np.allclose(rasta_plp.rasta(logs + rng.standard_normal(3), np.zeros(3)), expected[1:])
