"""Narrows words so that they are not heard in their counter-examples, or in the background."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ostend_services.errors import OverLimit
from ostend_services.lexicon import hearing, schema, store
from ostend_services.lexicon.speech import Speech
from ostend_services.lexicon.words import Word, named
from ostend_services.media.audio import RATE
from ostend_services.runtime import messages
from ostend_services.runtime.storage import Database

MAX_COUNTEREXAMPLES, MAX_BACKGROUND_SECONDS = 1000, 2 * 3600
NO_CEILING = 2.0
_SHORT_OF, _MATCHES = 0.95, 20
_OWN, _SUREST = 1.25, 0.25
"""A match within this multiple of the examples' own distance, or this share of the radius, is the
word itself."""


def add(
    database: Database, name: str, word: str, sources: Sequence[store.Source], clear: bool
) -> None:
    """Store a word's counter-examples or, with no word, background. `settle` then applies them."""
    with database.write() as db:
        lexicon = store.find(db, name)
        old, ids = (
            store.words(db, lexicon),
            store.add_sources(db, schema.recordings, lexicon, sources),
        )
        if word:
            target = named(old, word)
            kept = list(dict.fromkeys([*(() if clear else target.counterexamples), *ids.values()]))
            messages.check_count(len(kept), MAX_COUNTEREXAMPLES, "counter-examples")
            changed = dataclasses.replace(target, counterexamples=kept, ceiling=None, labelled=True)
            new = [changed if w is target else w for w in old]
        else:
            before = () if clear else store.recordings_in(db, schema.backgrounds, lexicon)
            store.set_backgrounds(db, lexicon, {*before, *ids.values()})
            size = sum(store.recordings_in(db, schema.backgrounds, lexicon).values())
            if size > 2 * RATE * MAX_BACKGROUND_SECONDS:
                raise OverLimit("AUDIO_TOO_LONG", "a lexicon's background may come to 2 hours")
            new = [dataclasses.replace(w, ceiling=None) for w in old]
        store.replace_words(db, lexicon, old, new)
        store.drop_unused(db, lexicon)
    database.scrub()


def settle(database: Database, name: str, ears: hearing.Hearing) -> list[str]:
    """Measure the ceiling of every word that has none. Returns warnings."""
    while True:  # If the words change meanwhile, start over.
        with database.read() as db:
            lexicon = store.find(db, name)
            old = store.words(db, lexicon)
            unsettled = [word for word in old if word.ceiling is None]
            if not unsettled:
                return []
            backgrounds = list(store.recordings_in(db, schema.backgrounds, lexicon))
            guarded = [word for word in unsettled if backgrounds or word.counterexamples]
            wanted = backgrounds + [
                n for word in guarded for n in (*word.counterexamples, *_own(word))
            ]
            encodings = store.column(db, schema.recordings.c.encoding, wanted)
            places = [
                store.column(db, c, wanted) for c in schema.recordings.c["source", "offset_seconds"]
            ]
        speech = {n: hearing.recording(encoding) for n, encoding in encodings.items()}
        ceilings, warnings = dict.fromkeys((word.name for word in unsettled), NO_CEILING), []
        for word in guarded:
            ceilings[word.name], inside = _ceiling(word, backgrounds, speech, ears)
            warnings += [
                f"{places[0][n] or 'a recording'} at {places[1][n] + seconds:.1f} s is as like "
                f"{word.name!r} as its own examples are, and will still be heard as it"
                for n, seconds in inside * (not word.rejected)
            ]
        new = [dataclasses.replace(w, ceiling=ceilings.get(w.name, w.ceiling)) for w in old]
        with database.write() as db:
            if store.find(db, name) == lexicon:
                store.replace_words(db, lexicon, old, new)
                return warnings


def _own(word: Word) -> list[int]:
    return [example.recording for example in word.examples[:8]]


def _ceiling(
    word: Word, backgrounds: list[int], speech: dict[int, Speech], ears: hearing.Hearing
) -> tuple[float, list[tuple[int, float]]]:
    """Also the recordings and times of the matches that are too near to shut out."""
    query = [hearing.template(word.template).whole()]
    own = float(np.median(ears.nearest(query, [speech[n] for n in _own(word)])[0]))
    floor, ceiling, inside = (
        max(min(_OWN * own, 0.8 * word.radius), _SUREST * word.radius),
        NO_CEILING,
        [],
    )
    for n in (*word.counterexamples, *backgrounds):
        for distance, span in ears.several(query, speech[n], _MATCHES)[0]:
            if _SHORT_OF * distance < floor:
                inside.append((n, span.start))
            else:
                ceiling = min(ceiling, _SHORT_OF * distance)
    return ceiling, inside
