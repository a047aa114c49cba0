"""What the SDK returns. Times are in seconds, and a higher score is better."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, slots=True)
class Alternative:
    phone: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Phone:
    phone: str
    """An ARPAbet symbol, or SIL."""
    start: float
    end: float
    confidence: float
    alternatives: tuple[Alternative, ...]


@dataclass(frozen=True, slots=True)
class Utterance:
    start: float
    end: float | None
    """None while a stream's utterance goes on."""


@dataclass(frozen=True)
class Recognition:
    duration: float
    phones: list[Phone]
    utterances: list[Utterance]


@dataclass(frozen=True)
class Analysis:
    """A recognition with what lies behind it, in a row for every 10 ms."""

    recognition: Recognition
    symbols: list[str]
    posteriors: np.ndarray
    """(frame, symbol)."""
    spectrogram: np.ndarray
    """(frame, mel band), in dB."""


@dataclass(frozen=True)
class Update:
    """News from a live stream."""

    received: float
    phones: list[Phone]
    """Final, and following on from those before."""
    interim: list[Phone]
    """The present guess at what comes after them."""
    utterances: list[Utterance]


@dataclass(frozen=True, slots=True)
class Neighbour:
    index: int
    """Its place among the images given."""
    distance: float


@dataclass(frozen=True)
class Sight:
    image: bytes
    """A file of the picture as it was seen: upright, small, and cut to its box."""
    mask: bytes
    """A PNG file. Empty if the encoder finds no outline."""
    outline: np.ndarray | None
    """(point, 2): x and y."""
    quality: float | None
    shape: np.ndarray
    colour: np.ndarray


@dataclass(frozen=True)
class Word:
    word: str
    phones: list[str]
    score: float
    audio: str
    """The file that holds its best example, from `start` to `end`."""
    start: float
    end: float
    images: list[str]
    examples: int
    taught: bool
    threshold: float
    id: str = field(compare=False)
    colour: bool
    """Whether it names its things' colour, and not their shape."""
    confirmed: bool


@dataclass(frozen=True)
class Surface:
    """Mutual information as the radii round a word grow."""

    acoustic_radii: np.ndarray
    visual_radii: np.ndarray
    bits: np.ndarray
    """(acoustic radius, visual radius)."""


@dataclass(frozen=True)
class Evidence:
    word: Word
    sounds: list[bytes]
    """WAV files, the clearest first."""
    pictures: list[bytes]
    """JPEG or PNG files, the most typical first."""
    surface: Surface | None


@dataclass(frozen=True)
class Learning:
    state: str
    """idle, queued, running, done or failed."""
    stage: str
    fraction: float
    message: str
    """Why it failed, or what more it needs."""
    events: int
    revision: str
    """Changes whenever the words do."""


@dataclass(frozen=True)
class Erased:
    events: int
    words: list[str]
    """Those that rested on the events alone."""


@dataclass(frozen=True)
class Learned:
    words: list[Word]
    advice: str
    """What more is needed, if there are no words."""


@dataclass(frozen=True)
class Taught:
    words: list[Word]
    silent_examples: list[int]
    """The places, among the examples given, of any that were left out as they hold no speech."""
    warnings: list[str]


@dataclass(frozen=True)
class Calibrated:
    narrowed: list[str]
    """The words that now need a closer match."""
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class Match:
    start: float
    end: float
    score: float
    """The mean cosine between its frames and the query's: 1 for the same sound."""


@dataclass(frozen=True, slots=True)
class HeardWord:
    word: str
    start: float
    end: float
    score: float
    """A word is heard at 0.5, unless it has been given another threshold."""
    image: str = ""
    """What it means: the source of its most typical picture, if it has one."""


@dataclass(frozen=True)
class Choice:
    best: int | None
    """The place of the picture that was meant, if any fits."""
    scores: list[float]
    words: list[HeardWord]


@dataclass(frozen=True, slots=True)
class SeenWord:
    word: str
    score: float


@dataclass(frozen=True)
class LexiconSummary:
    name: str
    events: int
    words: int


@dataclass(frozen=True)
class Feature:
    value: str
    probability: float
    audio_weight: float
    video_weight: float


@dataclass(frozen=True)
class Decision:
    start: float
    end: float
    label: str
    probability: float
    audio_label: str | None
    """None if there was no sound, like `snr_db`."""
    video_label: str | None
    """None if no mouth was in view."""
    snr_db: float | None
    audio_weight: float
    video_weight: float
    features: dict[str, Feature]
    probabilities: dict[str, float]


@dataclass(frozen=True)
class FusionModel:
    name: str
    system: str
    labels: list[str]
    features: list[str]
    tokens: int
    unheard_tokens: int
    unseen_tokens: int


@dataclass(frozen=True)
class Accuracy:
    system: str
    snr_db: float | None
    """None for clean sound."""
    mean: float
    deviation: float
    best: bool
    near_best: bool
    catastrophic: bool
    """Significantly below the better of its two streams."""
