"""The user's changes to single words."""

import dataclasses
from typing import Any

from ostend_services.errors import Conflict
from ostend_services.lexicon import store
from ostend_services.lexicon.words import hidden_name, named
from ostend_services.runtime.storage import Database


def update(database: Database, name: str, word: str, changes: dict[str, Any]) -> None:
    """`changes` are to the word's name, threshold or confirmation."""
    with database.write() as db:
        lexicon = store.find(db, name)
        words = store.words(db, lexicon, [word, changes.get("name", word)])
        old = named(words, word)
        new = dataclasses.replace(old, **changes, labelled=True)
        if any(other.name == new.name and other is not old for other in words):
            raise Conflict("NAME_TAKEN", f"the lexicon already has a word {new.name!r}")
        store.replace_words(db, lexicon, [old], [new])


def delete(database: Database, name: str, word: str) -> None:
    with database.write() as db:
        lexicon = store.find(db, name)
        old = named(store.words(db, lexicon, [word]), word)
        rejected = dataclasses.replace(
            old,
            name=hidden_name(),
            confirmed=False,
            labelled=True,
            rejected=True,
            counterexamples=[],
        )
        store.replace_words(db, lexicon, [old], [] if old.taught else [rejected])
        store.drop_unused(db, lexicon)
