"""The names of lexicons and words."""

import itertools
import unicodedata
from collections.abc import Container, Sequence

from ostend_services.errors import BadInput

MAX_NAME, MAX_SOURCE = 100, 4096
_SPELLINGS = {
    "AA": "ah", "AE": "a", "AH": "u", "AO": "aw", "AW": "ow", "AY": "ai", "EH": "e", "EY": "ay",
    "HH": "h", "IH": "i", "IY": "ee", "JH": "j", "OW": "oh", "UH": "uu", "UW": "oo",
}  # fmt: skip


def checked(name: str, what: str) -> str:
    """The name in one Unicode form, so that it is the same however it was typed."""
    name = unicodedata.normalize("NFC", name.strip())
    controls = any(unicodedata.category(c) in ("Cc", "Zl", "Zp") for c in name[:MAX_NAME])
    if controls or not 1 <= len(name) <= MAX_NAME:
        raise BadInput("BAD_NAME", f"{what} must be 1 to {MAX_NAME} printable characters")
    return name


def checked_source(source: str) -> str:
    if len(source) > MAX_SOURCE or "\0" in source:
        raise BadInput("BAD_NAME", f"a source must be text of up to {MAX_SOURCE} characters")
    return source


def spelling(phones: Sequence[str], taken: Container[str]) -> str:
    """A name for a word that has no label, such as "litul" for L IH T AH L."""
    base = "".join(_SPELLINGS.get(phone, phone.lower()) for phone in phones)[:60] or "word"
    numbered = (f"{base}-{n}" for n in itertools.count(2))
    return next(name for name in itertools.chain([base], numbered) if name not in taken)
