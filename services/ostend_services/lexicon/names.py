"""Names for words that have no label."""

import itertools
from collections.abc import Container, Sequence

_SPELLINGS = {
    "AA": "ah", "AE": "a", "AH": "u", "AO": "aw", "AW": "ow", "AY": "ai", "EH": "e", "EY": "ay",
    "HH": "h", "IH": "i", "IY": "ee", "JH": "j", "OW": "oh", "UH": "uu", "UW": "oo",
}  # fmt: skip


def spelling(phones: Sequence[str], taken: Container[str]) -> str:
    """A name for a word that has no label, such as "litul" for L IH T AH L."""
    base = "".join(_SPELLINGS.get(phone, phone.lower()) for phone in phones)[:60] or "word"
    numbered = (f"{base}-{n}" for n in itertools.count(2))
    return next(name for name in itertools.chain([base], numbered) if name not in taken)
