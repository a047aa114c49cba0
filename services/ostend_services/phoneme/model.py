"""A phoneme model: a folder with the net, its decoder, and a sample of speech as it hears it."""

import functools
import hashlib
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from ostend_services.errors import BadInput, Conflict
from ostend_services.inference import session_of
from ostend_services.phoneme.features import FRONT_ENDS
from ostend_services.phoneme.spectrum import Matrix
from ostend_services.phoneme.viterbi import PhoneLoop

BUNDLED = Path(__file__).with_name("models")
FORMAT = 1
BACKGROUND_STEPS = 40
"""The background's embeddings are rounded to this many steps a unit."""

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
            self.loop = PhoneLoop(**{k: np.array(v, float) for k, v in config["loop"].items()})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BadInput("BAD_MODEL", f"{folder} holds no phoneme model: {error}") from error
        self.model_id = f"phoneme-{hashlib.sha256(self._net + text).hexdigest()[:12]}"

    @functools.cached_property
    def at_rest(self) -> State:
        inputs = self._session.get_inputs()[1:]
        return tuple(np.zeros(given.shape[1:], np.float32) for given in inputs)

    def background(self) -> Matrix:
        """(20 ms step, dimension): many talkers' speech, with no pauses."""
        try:
            with np.load(self._folder / "background.npz") as saved:
                steps = saved["embeddings"].astype(np.float32)
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise Conflict("BAD_MODEL", f"the model {self.name} is damaged: {error}") from error
        return np.asarray(steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(1))

    def run(self, features: Sequence[Matrix], states: Sequence[State]) -> list[Output]:
        """One batch of equally long pieces. No piece has any effect on another's output."""
        if len(features) > 1 and not self._batched:
            return [self.run([f], [s])[0] for f, s in zip(features, states, strict=True)]
        values = (np.stack(features), *(np.stack(part) for part in zip(*states, strict=True)))
        log_states, embeddings, *after = self._session.run(
            None, dict(zip(("features", "past", "memory"), values, strict=True))
        )
        return [
            Output(log_states[n], embeddings[n], tuple(part[n] for part in after))
            for n in range(len(features))
        ]

    @functools.cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return session_of(self._net, f"the model {self.name}")
