"""Narrows words so that they are not heard in their counter-examples, or in the background."""

import dataclasses
import threading
from collections.abc import Sequence

import numpy as np

from ostend_services.errors import OverLimit
from ostend_services.lexicon import hastening, hearing, schema, store
from ostend_services.lexicon.speech import Span, Speech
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
_settling = [threading.Lock() for _ in range(64)]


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
    """Finish each word that has no ceiling yet. Returns warnings."""
    with _settling[hash(name) % len(_settling)]:  # Every call that needs the words comes here.
        return _settle(database, name, ears)


def _settle(database: Database, name: str, ears: hearing.Hearing) -> list[str]:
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
            encodings, sources, offsets = (
                store.column(db, column, wanted)
                for column in schema.recordings.c["encoding", "source", "offset_seconds"]
            )
        speech = {n: hearing.recording(encoding) for n, encoding in encodings.items()}
        settled, warnings = {}, []
        for word in hastening.hastened(unsettled, database, ears):
            ceiling, inside = _ceiling(word, backgrounds, speech, ears)
            settled[word.name] = dataclasses.replace(word, ceiling=ceiling)
            warnings += [
                f"{sources[n] or 'a recording'} at {offsets[n] + seconds:.1f} s is as like "
                f"{word.name!r} as its own examples are, and will still be heard as it"
                for n, seconds in inside * (not word.rejected)
            ]
        new = [settled.get(word.name, word) for word in old]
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
    if not (others := [*word.counterexamples, *backgrounds]):
        return NO_CEILING, []
    forms = word.forms()
    queries = [form.speech.whole() for form in forms]
    own = float(np.median(ears.nearest(queries[:1], [speech[n] for n in _own(word)])[0]))
    floor = max(min(_OWN * own, 0.8 * word.radius), _SUREST * word.radius)
    ceiling, inside = NO_CEILING, []
    for n in others:
        matches = [
            (_SHORT_OF * form.scale * distance, span)
            for form, found in zip(forms, ears.several(queries, speech[n], _MATCHES), strict=True)
            for distance, span in found
            if span.end - span.start <= form.longest
        ]
        said: list[Span] = []
        for radius, span in sorted(matches, key=lambda match: match[0]):
            if any(span.start < other.end and other.start < span.end for other in said):
                continue  # The word itself, as its other template hears it.
            if radius < floor:
                said.append(span)
            else:
                ceiling = min(ceiling, radius)
        inside += [(n, span.start) for span in said]
    return ceiling, inside
