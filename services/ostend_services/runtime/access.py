"""Bearer tokens, and what each may do."""

import hashlib
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from ostend_services.errors import BadInput, Forbidden, Unauthenticated

_SECRET = re.compile(r"[!-~]{16,200}")


@dataclass(frozen=True)
class Grant:
    lexicons: frozenset[str] | None = None
    """None is all of them, like `models`."""
    models: frozenset[str] | None = None
    read_only: bool = False

    def allows(self, kind: str, name: str) -> bool:
        """`kind` is "lexicons" or "models"."""
        return (names := getattr(self, kind)) is None or name in names

    def check(self, kind: str, name: str) -> str:
        if not self.allows(kind, name):
            raise Forbidden("NOT_ALLOWED", f"{name!r} is not among this token's {kind}")
        return name


class Tokens:
    def __init__(self, file: Path | None) -> None:
        """With no file, anyone may do anything."""
        grants = _read(file) if file else {}
        self._grants = {_digest(secret): grant for secret, grant in grants.items()} or None
        self.own = f"Bearer {next(iter(grants))}" if grants else ""
        """What a service shows to others when it works for no caller."""

    def grant(self, authorization: str) -> Grant:
        if self._grants is None:
            return Grant()
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer" or _digest(secret) not in self._grants:
            raise Unauthenticated("BAD_TOKEN", "the server needs a valid token; set OSTEND_TOKEN")
        return self._grants[_digest(secret)]


def _digest(secret: str) -> bytes:
    """Looking up a digest takes a time that says nothing about the secret."""
    return hashlib.sha256(secret.encode()).digest()


def _read(file: Path) -> dict[str, Grant]:
    def bad(cause: object) -> BadInput:
        return BadInput("BAD_TOKENS", f"{file}: {cause}")

    try:
        entries = tomllib.loads(file.read_text("utf-8-sig")).get("token")
    except (OSError, ValueError) as error:
        raise bad(getattr(error, "strerror", error)) from None
    if (
        not isinstance(entries, list)
        or not entries
        or not all(isinstance(e, dict) for e in entries)
    ):
        raise bad("it needs one or more [[token]] tables")
    grants = {}
    for entry in entries:
        if unknown := set(entry) - {"secret", "lexicons", "models", "read_only"}:
            raise bad(f"a token cannot have {min(unknown)!r}")  # A slip must not widen a token.
        secret, read_only = entry.get("secret"), entry.get("read_only", False)
        if not isinstance(secret, str) or not _SECRET.fullmatch(secret) or secret in grants:
            raise bad(
                "each token needs its own secret, of 16 to 200 ASCII characters and no spaces"
            )
        lists = [entry.get("lexicons", []), entry.get("models", [])]
        named = all(
            isinstance(some, list) and all(isinstance(n, str) for n in some) for some in lists
        )
        if not named or not isinstance(read_only, bool):
            raise bad("lexicons and models are lists of names, and read_only is true or false")
        limited = "lexicons" in entry or "models" in entry
        lexicons, models = (frozenset(some) if limited else None for some in lists)
        grants[secret] = Grant(lexicons, models, read_only)
    return grants
