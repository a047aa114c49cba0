"""Learning, from what is stored to new words in the database."""

import dataclasses
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from ostend import wire
from ostend.v1 import common_pb2, lexicon_pb2
from ostend_services.errors import Conflict, OverLimit
from ostend_services.lexicon import events, guarding, hearing, schema, seeing, store, upgrade, words
from ostend_services.lexicon.jobs import Work
from ostend_services.lexicon.learning import cell, chance, learner
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.learning.polishing import Found
from ostend_services.lexicon.learning.remembering import Remembering
from ostend_services.lexicon.speech import FRAME_SECONDS, Floats, Speech
from ostend_services.lexicon.words import Word
from ostend_services.runtime import calls, metrics
from ostend_services.runtime.storage import Database

_VIEWS_A_SCENE, _VIEWS, _PAPERS_VIEWS = 64, 8000, 15
"""Every view is compared with every other, so many scenes get fewer views each."""
_PAPERS_SECONDS = 2 * 3600

Views = tuple[bytes, ...]


class Study:
    """One lexicon's learning. It keeps what it has worked out, so the next pass is short."""

    def __init__(self, database: Database, ears: hearing.Hearing, eyes: seeing.Seeing) -> None:
        self._database, self._ears, self._eyes = database, ears, eyes
        self._acoustics = Remembering(ears)
        self._speech: dict[Any, Speech] = {}
        self._views: dict[Any, bytes] = {}
        self._shapes, self._colours = _Distances(eyes, False), _Distances(eyes, True)

    def __len__(self) -> int:
        return len(self._speech)

    def learn(self, lexicon: store.Lexicon, method: str) -> Work:
        """The caller holds the lexicon's lock, so none of its events is deleted meanwhile."""
        yield "reading the lesson", 0
        with self._database.write() as db:
            lexicon = store.same(db, lexicon)
            retired = events.retire(db, lexicon)
        if retired:
            self._database.scrub()
        with self._database.read() as db:
            shown, old = events.shown(db, lexicon), store.words(db, lexicon)
        upgrade.refit(self._database, lexicon, self._ears)
        if shown:
            upgrade.encode_pictures(self._database, lexicon, self._eyes)
        with self._database.read() as db:
            speech = _read(db, schema.recordings, list(shown), self._speech, hearing.recording)
            every = [picture for some in shown.values() for picture in some]
            views = _read(db, schema.pictures, every, self._views, bytes)
        usable = {r: tuple(p for p in pictures if views[p]) for r, pictures in shown.items()}
        shown = {recording: pictures for recording, pictures in usable.items() if pictures}
        if not shown:
            raise Conflict("NO_EVENTS", f"the lexicon {lexicon.name!r} has no events to learn from")
        places = {pictures: n for n, pictures in enumerate(dict.fromkeys(shown.values()))}
        each = max(1, min(_VIEWS_A_SCENE, _VIEWS // len(places)))
        sets = [tuple(views[p] for p in words.spread(pictures, each)) for pictures in places]
        scenes = np.array([places[pictures] for pictures in shown.values()])
        lesson = Lesson([speech[n] for n in shown], scenes, self._shapes.among(sets))
        if method == "default":
            found = yield from self._default(lesson, sets, old)
        else:
            yield "encoding as the paper does", 0
            lesson = self._as_the_paper(lesson, list(shown), list(places), lexicon.encoder)
            found = yield from cell.learn(lesson, self._ears, self._ears, method == "cell")
        rows = dict(zip(lesson.utterances, shown, strict=True))
        self._store(lexicon, [_word(word, rows, list(places)) for word in found])
        return "" if found else learner.advice(lesson)

    def _default(
        self, lesson: Lesson, sets: Sequence[Views], old: Sequence[Word]
    ) -> Generator[tuple[str, float], None, list[Found]]:
        apart = self._colours.among(sets)
        colours = dataclasses.replace(lesson, distances=apart) if apart.max() > 0.01 else None
        confirmed = sum(word.confirmed and not word.taught for word in old)
        doubt = chance.doubt(confirmed, sum(word.rejected for word in old))
        self._acoustics.begin(lesson.utterances)
        return learner.learn(lesson, colours, self._acoustics, doubt)

    def _as_the_paper(
        self, lesson: Lesson, recordings: list[int], scenes: list[tuple[int, ...]], encoder: str
    ) -> Lesson:
        """With posteriors and, if the pictures have outlines, the paper's histograms."""
        if sum(speech.frames for speech in lesson.utterances) * FRAME_SECONDS > _PAPERS_SECONDS:
            raise OverLimit("AUDIO_TOO_LONG", "the paper's methods take up to 2 hours of sound")

        def data(table: sa.Table, rows: Sequence[int]) -> list[bytes]:
            with self._database.read() as db:
                return list(store.column(db, table.c.data, rows).values())

        def detailed(recording: int) -> Speech:
            (pcm,), model_id = data(schema.recordings, [recording]), lesson.utterances[0].model_id
            return hearing.recording(self._ears.encode(pcm, model_id, detail=True))

        def histograms(scene: tuple[int, ...]) -> Views:
            files = data(schema.pictures, words.spread(scene, _PAPERS_VIEWS))
            encoded = self._eyes.encode([common_pb2.Image(file=file) for file in files], "paper")
            return tuple(e.features.SerializeToString() for e in encoded if e.HasField("features"))

        sets = list(calls.overlap(histograms, scenes)) if encoder == "outline" else [()]
        apart = _Distances(self._eyes, False).among(sets) if all(sets) else lesson.distances
        return Lesson(list(calls.overlap(detailed, recordings)), lesson.scenes, apart)

    def _store(self, lexicon: store.Lexicon, learned: Sequence[Word]) -> None:
        with self._database.write() as db:
            lexicon = store.same(db, lexicon)
            old = store.words(db, lexicon)
            new = words.succeed(old, learned)
            store.replace_words(db, lexicon, old, new)
        metrics.WORDS_LEARNED.inc(len({w.uid for w in new} - {w.uid for w in old}))
        guarding.settle(self._database, lexicon.name, self._ears)


class _Distances:
    """Between scenes, in one channel. Only those to and from new scenes are measured."""

    def __init__(self, eyes: seeing.Seeing, colour: bool) -> None:
        self._eyes, self._colour = eyes, colour
        self._places: dict[Views, int] = {}
        self._table: Floats = np.zeros((0, 0), np.float32)

    def among(self, sets: Sequence[Views]) -> Floats:
        places = np.array([self._places.get(views, -1) for views in sets])
        old, new = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        table = np.empty((len(sets), len(sets)), np.float32)
        table[np.ix_(old, old)] = self._table[np.ix_(places[old], places[old])]
        for rows, columns in ((new, np.arange(len(sets))), (old, new)):
            if len(rows) and len(columns):
                references = seeing.view_sets([sets[n] for n in columns.tolist()], self._colour)
                found = self._eyes.distances([sets[n] for n in rows.tolist()], references)
                table[np.ix_(rows, columns)] = found
        self._places, self._table = {views: n for n, views in enumerate(sets)}, table
        return (table + table.T) / 2


def _read(
    db: sa.Connection, table: sa.Table, rows: Sequence[int], known: dict[Any, Any], parse: Any
) -> dict[int, Any]:
    """The rows' encodings, of which only the new are read. `known` is left holding just these."""
    digests, models = (store.column(db, column, rows) for column in table.c["digest", "model_id"])
    keys = {row: (digest, models[row]) for row, digest in digests.items()}
    new = store.column(db, table.c.encoding, (row for row in keys if keys[row] not in known))
    found = {row: parse(new[row]) if row in new else known[key] for row, key in keys.items()}
    known.clear()
    known |= {keys[row]: value for row, value in found.items()}
    return found


def _word(found: Found, rows: Mapping[Speech, int], scenes: Sequence[Sequence[int]]) -> Word:
    pictures = list(dict.fromkeys(picture for n in found.scenes for picture in scenes[n]))
    plot = (
        {name: wire.pack(axis) for name, axis in vars(found.surface).items()}
        if found.surface
        else {}
    )
    return dataclasses.replace(
        words.made_of("", found.examples, found.template, found.radius, found.bits, rows),
        prototypes=words.spread(pictures, words.MAX_PROTOTYPES),
        colour=found.colour,
        surface=lexicon_pb2.Surface(**plot).SerializeToString(),
    )
