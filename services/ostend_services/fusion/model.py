"""A trained model, read from its ONNX file."""

import json

import numpy as np

from ostend_services.errors import BadInput, Conflict
from ostend_services.fusion import decisions, rules, weighting
from ostend_services.fusion.clips import Floats
from ostend_services.fusion.nets import FORMAT
from ostend_services.fusion.streams import Stream
from ostend_services.inference import checking, expect, session_of


class Model:
    def __init__(self, file: bytes) -> None:
        self.file = file
        self._session = session_of(file, "the fusion model")
        with checking("the fusion model"):
            self._config = json.loads(self._session.get_modelmeta().custom_metadata_map["ostend"])
            if self._config["format"] > FORMAT:
                message = "the fusion model is from a newer Ostend; upgrade this one"
                raise Conflict("BAD_MODEL", message)
            self.system: str = self._config["system"]
            self.labels: list[str] = self._config["labels"]
            self.columns: dict[str, list[str]] = self._config["columns"]
            self.audio_kind: str = self._config["audio"]
            self.video_kind: str = self._config["video"]
            missing = Stream.of([[]])
            expect(self.decide(missing, missing).fused, 1, len(self.labels))

    def decide(self, audio: Stream, video: Stream, system: str = "") -> decisions.Decisions:
        """On the first version of each. `system` may be any other that the model has nets for."""
        logs, present = self._logs(audio, video), np.column_stack([audio.present, video.present])
        noise = audio.signs[0] if audio.present.any() else np.zeros((len(present), 2))
        snr_db = np.where(audio.present, noise[:, 0], np.nan)
        if self.system != rules.DEFAULT:
            return decisions.by_rule(system or self.system, logs, self.columns, present, snr_db)
        familiar = weighting.Familiar(*map(np.array, self._config["familiar"]))
        looks = video.signs[0] if video.present.any() else np.tile(familiar.mean, (len(present), 1))
        faults = (weighting.noise_faults(noise), familiar.faults(looks))
        weights = np.stack(
            list(map(weighting.weights, map(np.array, self._config["terms"]), faults)), 1
        )
        log_prior = np.array(self._config["log_prior"])
        return decisions.by_reliability(logs, self.columns, log_prior, weights, present, snr_db)

    def _logs(self, audio: Stream, video: Stream) -> dict[tuple[str, str], Floats]:
        widths = {given.name: given.shape[1] for given in self._session.get_inputs()}
        inputs = {}
        for name, stream in zip(decisions.STREAMS, (audio, video), strict=True):
            inputs[name] = stream.features[0]
            if not stream.present.any():
                inputs[name] = np.zeros((len(stream.present), widths[name]), np.float32)
            if (width := inputs[name].shape[1]) != widths[name]:
                message = f"the model takes {widths[name]} {name} features, not {width}"
                raise BadInput("BAD_TENSOR", message)
        if "both" in widths:
            inputs["both"] = np.hstack(list(inputs.values()))
        names = (output.name.partition("/")[::2] for output in self._session.get_outputs())
        return dict(zip(names, self._session.run(None, inputs), strict=True))
