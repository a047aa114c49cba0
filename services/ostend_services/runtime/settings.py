"""What a server process is told when it starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ostend.reaching import SERVICES, Tls

if TYPE_CHECKING:
    from ostend_services.runtime.handlers import Service

DEFAULT_ADDRESS = "127.0.0.1:7350"


@dataclass(frozen=True)
class Settings:
    home: Path
    services: tuple[str, ...] = SERVICES
    listen: str = DEFAULT_ADDRESS
    metrics: str | None = None
    peers: Mapping[str, str] = field(default_factory=dict)
    """The address of each service that this process calls elsewhere."""
    neighbours: Mapping[str, "Service"] = field(default_factory=dict, repr=False)
    """The services that run in it. The server fills this in."""
    phoneme_model: Path | None = None
    previous_model: Path | None = None
    """Another phoneme model, for callers that still pin it."""
    database: str | None = field(default=None, repr=False)
    """A PostgreSQL URL. With none, each service has an SQLite file in `home`."""
    tokens: Path | None = None
    tls: Tls = field(default_factory=Tls)
    mutual_tls: bool = False
    insecure: bool = False
    """Whether anyone beyond this machine may call with no credentials."""
    grace_seconds: float = 25
    idle_seconds: float = 300
    private: bool = False
    """Whether it serves one short-lived client, and so takes up no learning that others left."""
