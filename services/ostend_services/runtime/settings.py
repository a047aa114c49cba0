"""What a server process is told when it starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

SERVICES = ("phoneme", "segment", "shape", "lexicon", "fusion")
DEFAULT_ADDRESS = "127.0.0.1:7350"


@dataclass(frozen=True)
class Settings:
    home: Path
    services: tuple[str, ...] = SERVICES
    listen: str = DEFAULT_ADDRESS
    metrics: str | None = None
    peers: Mapping[str, str] = field(default_factory=dict)
    """The address of each service that this process calls."""
    phoneme_model: Path | None = None
    grace_seconds: float = 25
    idle_seconds: float = 300
