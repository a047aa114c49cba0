"""Phone error, boundaries and speed on one core, beside PocketSphinx allphone, and in bad sound."""

import io
import time
from collections import defaultdict
from pathlib import Path

import av
import numpy as np
import pocketsphinx
from rapidfuzz.distance import Levenshtein

from common import heading, parser, row, rows, samples_of, server
from ostend import Pcm
from ostend_services.media.audio import RATE, to_int16, wav_file


def scores(truths, guesses) -> tuple[float, float]:
    """Phone error, and the F1 of boundaries within 20 ms, from lists of (phone, start, end)."""
    errors = length = matched = marked = 0
    for pair in zip(truths, guesses, strict=True):
        truth, guess = ([p for p in phones if p[0].isalpha() and p[0] != "SIL"] for phones in pair)
        errors += Levenshtein.distance([p[0] for p in truth], [p[0] for p in guess])
        length += len(truth)
        wanted, free = ({round(100 * t) for p in some for t in p[1:]} for some in (truth, guess))
        marked += len(wanted) + len(free)
        for frame in sorted(wanted):
            if near := free.intersection(range(frame - 2, frame + 3)):
                free.remove(min(near))
                matched += 2
    return 100 * errors / length, 100 * matched / marked


def allphone(files):
    model = Path(pocketsphinx.get_model_path(), "en-us/en-us-phone.lm.bin")
    decoder = pocketsphinx.Decoder(allphone=str(model), lm=None, lw=2.0, loglevel="FATAL")
    for file in files:
        decoder.start_utt()
        decoder.process_raw(to_int16(samples_of(file)).tobytes(), full_utt=True)
        decoder.end_utt()
        yield [(s.word, s.start_frame / 100, (s.end_frame + 1) / 100) for s in decoder.seg()]


def recognise(client, recordings, model=""):
    for heard in client.phones_each(recordings, model=model):
        yield [(p.phone, p.start, p.end) for p in heard.phones]


def conditions(babble):
    rng = np.random.default_rng(0)

    def noisy(sound, noise):
        return Pcm(sound + noise * sound.std() / noise.std() / 10**0.5, RATE)

    def room(sound):
        response = rng.standard_normal(RATE // 2) * 1000 ** -np.linspace(0, 1, RATE // 2)
        response[:80] = 0
        response /= np.linalg.norm(response) * 10 ** (3 / 20)
        response[0], size = 1, 1 << (len(sound) + RATE).bit_length()
        echoed = np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))
        return Pcm(echoed[: len(sound)], RATE)

    def telephone(sound):
        frame, file = av.AudioFrame.from_ndarray(sound[None], "flt", "mono"), io.BytesIO()
        frame.sample_rate = RATE
        with av.open(file, "w", "wav") as out:
            stream = out.add_stream("pcm_mulaw", 8000, layout="mono")
            out.mux([*stream.encode(frame), *stream.encode(None)])
        return file.getvalue()

    return {
        "babble at 10 dB": lambda s: noisy(
            s, np.resize(np.roll(babble, rng.integers(len(babble))), len(s))
        ),
        "white noise at 10 dB": lambda s: noisy(s, rng.standard_normal(len(s))),
        "synthetic room: 0.5 s decay, direct sound 3 dB up": room,
        "8 kHz mu-law": telephone,
        "30 dB quieter, in 16 bits": lambda s: Pcm(to_int16(s / 10**1.5), RATE),
    }


def main() -> None:
    data = parser(__doc__).parse_args().data
    truth = defaultdict(list)
    for r in rows(data / "phones/truth.csv"):
        truth[data / "phones" / r["audio"]].append((r["phone"], float(r["start"]), float(r["end"])))
    sounds = [samples_of(file) for file in truth]
    seconds = sum(map(len, sounds)) / RATE
    with server("phoneme", one_core=True) as (client, _, _):
        heading("System", "Phone error %", "Boundary F1 %", "Times real time", "From WAV files")
        wavs = [wav_file(to_int16(sound).tobytes()) for sound in sounds]

        def timed(work):
            began = time.perf_counter()
            return list(work), f"{seconds / (time.perf_counter() - began):.1f}"

        for model in ("default", "small", "paper"):
            client.phones(wavs[0], model=model)  # It is loaded on its first call.
            guesses, speed = timed(recognise(client, truth, model))
            plain = timed(recognise(client, wavs, model))[1]
            row(f"Ostend, {model}", *scores(truth.values(), guesses), speed, plain)
        guesses, speed = timed(allphone(truth))
        row("PocketSphinx allphone", *scores(truth.values(), guesses), speed, "")
    with server("phoneme") as (client, _, _):
        heading("Default model in", "Phone error %", "Boundary F1 %")
        for name, spoil in conditions(samples_of(data / "noise/babble.opus")).items():
            row(name, *scores(truth.values(), recognise(client, map(spoil, sounds))))


if __name__ == "__main__":
    main()
