"""Ostend's SDK. Start with `Client`."""

import importlib
from typing import TYPE_CHECKING, Any

from ostend.errors import InputError, NotFoundError, OstendError, ServerError
from ostend.reaching import Tls

if TYPE_CHECKING:
    from ostend.aio import AsyncClient
    from ostend.client import Client
    from ostend.fusion import Mouths, Token
    from ostend.inputs import Pcm, Photo
    from ostend.lessons import Event, Narration
    from ostend.lexicon import Lexicon
    from ostend.tables import read_events, read_examples, read_tokens

__version__ = "0.4.0"
__all__ = [
    "AsyncClient",
    "Client",
    "Event",
    "InputError",
    "Lexicon",
    "Mouths",
    "Narration",
    "NotFoundError",
    "OstendError",
    "Pcm",
    "Photo",
    "ServerError",
    "Tls",
    "Token",
    "read_events",
    "read_examples",
    "read_tokens",
]

# Loaded on first use, so that `ostend --help` waits for neither gRPC nor numpy.
_MODULES = {
    "AsyncClient": "aio",
    "Client": "client",
    "Event": "lessons",
    "Lexicon": "lexicon",
    "Mouths": "fusion",
    "Narration": "lessons",
    "Pcm": "inputs",
    "Photo": "inputs",
    "Token": "fusion",
    "read_events": "tables",
    "read_examples": "tables",
    "read_tokens": "tables",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ostend' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ostend.{_MODULES[name]}"), name)
