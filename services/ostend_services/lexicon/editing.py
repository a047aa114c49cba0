"""The user's changes to single words."""

import dataclasses
import uuid

from ostend_services.errors import Conflict
from ostend_services.lexicon import store
from ostend_services.lexicon.words import named
from ostend_services.runtime.storage import Database


def update(
    database: Database, name: str, word: str, label: str | None, threshold: float | None
) -> None:
    with database.write() as db:
        lexicon = store.find(db, name)
        words = store.words(db, lexicon)
        old = named(words, word)
        if any(other.name == label and other is not old for other in words):
            raise Conflict("NAME_TAKEN", f"the lexicon already has a word {label!r}")
        new = dataclasses.replace(
            old, name=label or word, threshold=threshold or old.threshold, labelled=True
        )
        store.replace_words(db, lexicon, [old], [new])


def delete(database: Database, name: str, word: str) -> None:
    with database.write() as db:
        lexicon = store.find(db, name)
        old = named(store.words(db, lexicon), word)
        hidden = f"\n{uuid.uuid4().hex}"  # No caller can give a name with a line break.
        rejected = dataclasses.replace(
            old, name=hidden, labelled=True, rejected=True, counterexamples=[]
        )
        store.replace_words(db, lexicon, [old], [] if old.taught else [rejected])
        store.drop_unused(db, lexicon)
    database.scrub()
