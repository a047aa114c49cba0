"""A phoneme model: a folder with the net, its decoder, and a sample of speech as it hears it."""

import functools
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from ostend_services.errors import BadInput
from ostend_services.inference import checking, expect, session_of
from ostend_services.phoneme.features import FRONT_ENDS, STRIDE, FeatureStream
from ostend_services.phoneme.phones import PHONES, STATES
from ostend_services.phoneme.spectrum import Matrix
from ostend_services.phoneme.viterbi import PhoneLoop

BUNDLED = Path(__file__).with_name("models")
FORMAT = 1
BACKGROUND_STEPS = 40
"""The background's embeddings are rounded to this many steps a unit."""
_MAX_DELAY_STEPS = 500
_INPUTS = ("features", "past", "memory")
_PROBE = np.sin(np.arange(1600, dtype=np.float32))

State = tuple[Matrix, ...]


@dataclass(frozen=True)
class Output:
    log_states: Matrix
    """(10 ms frame, state)."""
    embeddings: Matrix
    """(20 ms step, dimension)."""
    state: State


class Model:
    def __init__(self, folder: Path) -> None:
        self.name, self._folder = folder.resolve().name, folder
        try:
            self._net = (folder / "model.onnx").read_bytes()
            text = (folder / "model.json").read_bytes()
            config = json.loads(text)
            if config["format"] != FORMAT:
                raise ValueError(f"its format is {config['format']}, not {FORMAT}")
            self.front_end = FRONT_ENDS[config["front_end"]]
            self.delay_steps = int(config["delay_steps"])
            self._batched = bool(config["batched"])
            loop = {name: np.array(values, float) for name, values in dict(config["loop"]).items()}
            for name, values in loop.items():  # The compiled decoder checks no bounds.
                expect(values, *((len(PHONES),) * 2 if name == "bigram" else (STATES,)))
            self.loop = PhoneLoop(**loop)
            if not 0 <= self.delay_steps <= _MAX_DELAY_STEPS:
                raise ValueError(f"its delay is {self.delay_steps} steps")
        except (OSError, ValueError, KeyError, TypeError, OverflowError) as error:
            raise BadInput("BAD_MODEL", f"{folder} holds no phoneme model: {error}") from error
        self.model_id = f"phoneme-{hashlib.sha256(self._net + text).hexdigest()[:12]}"

    @functools.cached_property
    def at_rest(self) -> State:
        return _at_rest(self._session)

    def background(self) -> Matrix:
        """(20 ms step, dimension): many talkers' speech, with no pauses."""
        with checking(f"the model {self.name}"), np.load(self._folder / "background.npz") as saved:
            steps = expect(saved["embeddings"].astype(np.float32), None, None)
        return np.asarray(steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(1))

    def run(self, features: Sequence[Matrix], states: Sequence[State]) -> list[Output]:
        """One batch of equally long pieces. No piece has any effect on another's output."""
        if len(features) > 1 and not self._batched:
            return [self.run([f], [s])[0] for f, s in zip(features, states, strict=True)]
        values = (np.stack(features), *(np.stack(part) for part in zip(*states, strict=True)))
        log_states, embeddings, *after = self._session.run(
            None, dict(zip(_INPUTS, values, strict=True))
        )
        return [
            Output(log_states[n], embeddings[n], tuple(part[n] for part in after))
            for n in range(len(features))
        ]

    @functools.cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        session = session_of(self._net, name := f"the model {self.name}")
        with checking(name):
            features, rest = FeatureStream(self.front_end).push(_PROBE), _at_rest(session)
            assert features is not None
            inputs = (part[None] for part in (features, *rest))
            log_states, embeddings, *after = session.run(
                None, dict(zip(_INPUTS, inputs, strict=True))
            )
            expect(log_states, 1, len(features), STATES)
            expect(embeddings, 1, len(features) // STRIDE, None)
            for part, before in zip(after, rest, strict=True):
                expect(part, 1, *before.shape)
        return session


def _at_rest(session: onnxruntime.InferenceSession) -> State:
    return tuple(np.zeros(given.shape[1:], np.float32) for given in session.get_inputs()[1:])
