"""The paper's ways of fusing posteriors (Lewis and Powers), and the names of all systems."""

from collections.abc import Mapping, Sequence

import numpy as np

from ostend_services.errors import BadInput
from ostend_services.fusion.clips import Floats
from ostend_services.fusion.nets import log_softmax
from ostend_services.fusion.table import membership

DEFAULT = "default"
UNWEIGHTED = ("audio-only", "video-only", "early", "late", "df-1", "df-2", "df-3")
WEIGHTED = ("weighted-late", "weighted-df-2", "weighted-df-3")
SYSTEMS = (DEFAULT, *UNWEIGHTED, *WEIGHTED)
LABEL, PLACE = "label", "place"
"""What a classifier may have as its target, besides the table's other features."""

_MAX_SNR = 21
_CLEAN_RELIABILITY = {LABEL: (1.0, 0.9), PLACE: (0.8, 0.95)}
_OTHER_RELIABILITY = (1.0, 0.8)
"""Of audio and video. The paper gives it for voicing, and manner is taken to be like that."""

Logs = Mapping[tuple[str, str], Floats]
"""(token, value) log posteriors, by stream and target."""


def check_system(system: str) -> None:
    if system not in SYSTEMS:
        raise BadInput("NO_SYSTEM", f"there is no system {system!r}, only {', '.join(SYSTEMS)}")


def table_suits(system: str, columns: Mapping[str, Sequence[str]]) -> bool:
    return "df" not in system or (PLACE in columns and len(columns) > 1)


def targets(system: str, columns: Mapping[str, Sequence[str]]) -> list[str]:
    return list(columns) if "df" in system else [LABEL]


def equation_1(log_audio: Floats, log_video: Floats, exponents: Floats) -> Floats:
    """The log of the weighted product, normalised. `exponents` is (token, stream)."""
    return log_softmax(exponents[:, :1] * log_audio + exponents[:, 1:] * log_video)


def equation_2(snr_db: Floats, target: str) -> Floats:
    """(token, stream): confidence."""
    audio, video = _CLEAN_RELIABILITY.get(target, _OTHER_RELIABILITY)
    return np.column_stack(
        [snr_db.clip(1, _MAX_SNR) / _MAX_SNR * audio, np.full(len(snr_db), video)]
    )


def equation_3(confidence: Floats) -> Floats:
    return np.asarray(confidence / confidence.sum(axis=1, keepdims=True))


def exponents(system: str, target: str, snr_db: Floats) -> Floats:
    """(token, stream): how much each stream counts towards this target."""
    rule = system.removeprefix("weighted-")
    if rule in ("df-1", "df-2") and target != PLACE:
        fixed = (1, 0)
    elif system in WEIGHTED:
        return equation_3(equation_2(snr_db, target))
    else:
        fixed = {"audio-only": (1, 0), "video-only": (0, 1), "df-1": (0, 1)}.get(rule, (1, 1))
    return np.tile(np.array(fixed, float), (len(snr_db), 1))


def fuse(system: str, logs: Logs, columns: Mapping[str, Sequence[str]], snr_db: Floats) -> Floats:
    """(token, label) probabilities. With features, a label scores the mean of its values'."""
    if system == "early":
        return np.exp(logs["both", LABEL])
    scores = []
    for target in targets(system, columns):
        powers = exponents(system, target, snr_db)
        fused = np.exp(equation_1(logs["audio", target], logs["video", target], powers))
        scores.append(fused if target == LABEL else fused @ membership(columns[target]).T)
    mean = np.mean(scores, axis=0)
    return np.asarray(mean / mean.sum(axis=1, keepdims=True))
