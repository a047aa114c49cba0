"""What it takes to reach a server. It is light, as the command line's help imports it."""

import os
from dataclasses import astuple, dataclass
from pathlib import Path

from ostend.errors import OstendError

SERVICES = ("phoneme", "segment", "shape", "lexicon", "fusion")
SECURE = "grpcs://"
"""An address that begins so is reached by TLS."""


@dataclass(frozen=True)
class Tls:
    """PEM files."""

    ca: str | Path | None = None
    """Who signs the other end's certificate. A client's default is gRPC's public authorities."""
    cert: str | Path | None = None
    """This end's own, with its `key`. A client needs one only for mutual TLS."""
    key: str | Path | None = None

    @staticmethod
    def from_environment() -> "Tls":
        return Tls(*(os.environ.get(f"OSTEND_TLS_{name}") for name in ("CA", "CERT", "KEY")))

    def read(self) -> list[bytes | None]:
        if bool(self.cert) != bool(self.key):
            raise OstendError("BAD_TLS", "a TLS certificate and its key must be given together")
        try:
            return [Path(file).read_bytes() if file else None for file in astuple(self)]
        except OSError as error:
            raise OstendError("BAD_TLS", f"{error.filename}: {error.strerror}") from None


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise OstendError("BAD_ADDRESS", f"{address} is not of the form HOST:PORT")
    return host.strip("[]"), int(port)
