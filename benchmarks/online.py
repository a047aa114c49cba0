"""Learning as events arrive: the time to store one, and until the words take it in."""

import random
import time

import numpy as np

import ostend
from common import heading, parser, row, samples_of, server
from ostend_services.media.audio import RATE, to_int16


def quantiles(seconds) -> list[int]:
    return [round(1000 * value) for value in np.quantile(seconds, [0.5, 0.95, 1])]


def main() -> None:
    data, rng = parser(__doc__).parse_args().data, random.Random(0)
    lesson = ostend.read_events(data / "words/libri/events.csv")
    events = [(event.audio, rng.sample(event.images, 3)) for event in lesson]
    heading("ms", "Median", "95%", "Most")
    with server() as (client, _, _):
        lexicon, waits, done = client.lexicon(), [], 0
        for first in (0, 100, len(events) - 15):  # Three stretches; what lies between goes in bulk.
            if first:
                lexicon.learn(ostend.Event(*event) for event in events[done:first])
            for event in events[first : (done := first + 15)]:
                began = time.perf_counter()
                lexicon.observe_event(*event)
                lexicon.wait()
                waits.append(time.perf_counter() - began)
        row(f"From an event to its words; {len(lexicon.words())} at the end", *quantiles(waits))
        speech = to_int16(np.concatenate([samples_of(audio) for audio, _ in events[:200]]))
        sounds = (ostend.Pcm(piece, RATE) for piece in np.resize(speech, (100, 3 * RATE)))
        photos = iter(sorted(data.glob("eth80/*/09/*.jpg")))
        for name, count, settle in (("at rest", 20, lexicon.wait), ("learning", 80, lambda: None)):
            times = []
            for _ in range(count):
                settle()
                time.sleep(0.2)
                sound, photo, began = next(sounds), next(photos), time.perf_counter()
                lexicon.observe_event(sound, photo)
                times.append(time.perf_counter() - began)
            row(f"Storing 3 s and a photo, while the lexicon is {name}", *quantiles(times))


if __name__ == "__main__":
    main()
