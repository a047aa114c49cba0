"""One recording or stream on its way from samples to phones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ostend_services.media.audio import RATE, Samples, join
from ostend_services.phoneme.features import STRIDE, FeatureStream
from ostend_services.phoneme.model import Model, Output
from ostend_services.phoneme.phones import PHONES, SILENCE, STATES_PER_PHONE
from ostend_services.phoneme.spectrum import HOP, MARGIN, Matrix
from ostend_services.phoneme.utterances import Utterance, UtteranceDetector
from ostend_services.phoneme.viterbi import Decoder, Phone

_BLOCK_SAMPLES = 8 * RATE


@dataclass(frozen=True)
class Heard:
    """What one more piece of sound has settled."""

    posteriors: Matrix
    """(10 ms frame, phone)."""
    embeddings: Matrix
    """(20 ms step, dimension)."""
    phones: list[Phone] = field(default_factory=list)
    utterances: list[Utterance] = field(default_factory=list)


class Recognizer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._features = FeatureStream(model.front_end)
        self.state = model.at_rest
        self._steps = -model.delay_steps  # The net's first outputs are for times before the start.
        self._decoder = Decoder(model.loop)
        self._utterances = UtteranceDetector()
        self.samples = 0

    def whole(self, blocks: Iterable[Samples]) -> Iterator[Heard]:
        """A recording in large pieces, which the net runs faster."""
        waiting, size = [], 0
        for block in blocks:
            waiting.append(block)
            size += len(block)
            if size >= _BLOCK_SAMPLES:
                if heard := self.push(join(waiting)):
                    yield heard
                waiting, size = [], 0
        yield self.finish(join(waiting))

    def push(self, samples: Samples) -> Heard | None:
        features = self.features(samples)
        return None if features is None else self._alone(features)

    def features(self, samples: Samples) -> Matrix | None:
        """The first half of `push`. The net's output for them, from `state`, goes to `decode`."""
        self.samples += len(samples)
        return self._features.push(samples)

    @property
    def settled(self) -> int:
        """The 10 ms frame before which nothing but silence is still to be reported."""
        last = self._decoder.open
        return last.end if last.index == SILENCE else last.start

    def guess(self) -> list[Phone]:
        return self._decoder.guess()

    def finish(self, samples: Samples) -> Heard:
        """Take the last samples, and feed silence until the net has answered for all of them."""
        self.samples += len(samples)
        step = STRIDE * HOP
        silence = -self.samples % step + self._model.delay_steps * step + MARGIN
        features = self._features.push(join([samples, np.zeros(silence, np.float32)]))
        assert features is not None
        heard, rest = self._alone(features), self.guess()
        events = heard.utterances + self._utterances.push(rest) + self._utterances.finish()
        return Heard(heard.posteriors, heard.embeddings, heard.phones + rest, events)

    def _alone(self, features: Matrix) -> Heard:
        return self.decode(self._model.run([features], [self.state])[0])

    def decode(self, output: Output) -> Heard:
        self.state = output.state
        early = max(0, -self._steps)
        real = self.samples // HOP - STRIDE * max(0, self._steps)
        self._steps += len(output.embeddings)
        log_states = output.log_states[STRIDE * early :][:real]
        states = np.exp(log_states).reshape(-1, len(PHONES), STATES_PER_PHONE)
        posteriors = states[..., 0] + states[..., 1] + states[..., 2]
        # The decoder treats silence as one state, so its three share their probability.
        log_states[:, :STATES_PER_PHONE] = np.log(posteriors[:, :1] / STATES_PER_PHONE + 1e-30)
        phones = self._decoder.push(log_states, posteriors)
        embeddings = output.embeddings[early:][: len(posteriors) // STRIDE]
        events = self._utterances.push([*phones, self._decoder.open])
        return Heard(posteriors, embeddings, phones, events)
