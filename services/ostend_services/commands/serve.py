"""`ostend serve`."""

import enum
from pathlib import Path
from typing import Annotated, Any

import typer

from ostend.local import default_home
from ostend.reaching import SERVICES, Tls
from ostend_services.commands import in_one_line
from ostend_services.runtime.settings import DEFAULT_ADDRESS, Settings


class Level(enum.StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _setting(name: str, metavar: str, about: str, **limits: Any) -> Any:
    envvar = f"OSTEND_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=envvar, metavar=metavar, help=about, **limits)


def _peer(name: str) -> Any:
    return _setting(name, "HOST:PORT", f"Where the {name} service is, if in another process.")


def serve(
    services: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SERVICE]...", help=f"Any of {', '.join(SERVICES)}. Default: all."),
    ] = None,
    listen: Annotated[
        str, _setting("listen", "HOST:PORT", "Where to listen; or unix:PATH.")
    ] = DEFAULT_ADDRESS,
    metrics: Annotated[
        str | None,
        _setting(
            "metrics", "HOST:PORT", "For Prometheus, or `off`. Default: loopback, port + 1000."
        ),
    ] = None,
    phoneme: Annotated[str | None, _peer("phoneme")] = None,
    segment: Annotated[str | None, _peer("segment")] = None,
    shape: Annotated[str | None, _peer("shape")] = None,
    home: Annotated[
        Path | None, _setting("home", "FOLDER", "Where data is kept. Default: ~/.ostend.")
    ] = None,
    phoneme_model: Annotated[
        Path | None,
        _setting("phoneme-model", "FOLDER", "A model from `ostend train`, as the default."),
    ] = None,
    previous_model: Annotated[
        Path | None,
        _setting(
            "previous-model", "FOLDER", "The model that it replaces, during a rolling change."
        ),
    ] = None,
    database: Annotated[
        str | None, _setting("database", "URL", "postgresql://USER@HOST/NAME. Default: SQLite.")
    ] = None,
    tokens: Annotated[
        Path | None, _setting("tokens", "FILE", "The bearer tokens that may call.")
    ] = None,
    tls_cert: Annotated[
        Path | None, _setting("tls-cert", "FILE", "Serve TLS with this certificate.")
    ] = None,
    tls_key: Annotated[Path | None, _setting("tls-key", "FILE", "Its key.")] = None,
    tls_ca: Annotated[
        Path | None,
        _setting("tls-ca", "FILE", "Who signs other services' and callers' certificates."),
    ] = None,
    mutual_tls: Annotated[
        bool, _setting("mutual-tls", "", "Callers must show a certificate.")
    ] = False,
    insecure: Annotated[
        bool, _setting("insecure", "", "Listen beyond loopback with no credentials.")
    ] = False,
    grace_seconds: Annotated[
        float, _setting("grace-seconds", "S", "How long calls may go on after SIGTERM.", min=0)
    ] = Settings.grace_seconds,
    idle_seconds: Annotated[
        float, _setting("idle-seconds", "S", "When a silent stream is closed.", min=0.1, max=1e6)
    ] = Settings.idle_seconds,
    log_level: Annotated[
        Level, _setting("log-level", "LEVEL", "info, warning or error.")
    ] = Level.INFO,
) -> None:
    """Run the services, or some of them, until stopped."""
    if unknown := set(services or []) - set(SERVICES):
        raise typer.BadParameter(
            f"there is no service {min(unknown)!r}, only {', '.join(SERVICES)}"
        )
    from ostend_services.runtime import logs, server

    peers = {"phoneme": phoneme, "segment": segment, "shape": shape}
    settings = Settings(
        home=(home or default_home()).expanduser(),
        services=tuple(dict.fromkeys(services or SERVICES)),
        listen=listen,
        metrics=metrics,
        peers={name: address for name, address in peers.items() if address},
        phoneme_model=phoneme_model,
        previous_model=previous_model,
        database=database,
        tokens=tokens,
        tls=Tls(tls_ca, tls_cert, tls_key),
        mutual_tls=mutual_tls,
        insecure=insecure,
        grace_seconds=grace_seconds,
        idle_seconds=idle_seconds,
    )
    logs.configure(log_level)
    with in_one_line():
        server.serve(settings)
