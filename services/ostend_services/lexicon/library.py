"""The lexicons of one database, with what this replica keeps of them in memory."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import sqlalchemy as sa

from ostend.v1 import common_pb2, shape_pb2
from ostend_services.errors import Conflict
from ostend_services.lexicon import jobs, looking, schema, store, upgrade
from ostend_services.lexicon.hearing import Hearing
from ostend_services.lexicon.intake import Intake, Spool
from ostend_services.lexicon.seeing import Seeing
from ostend_services.lexicon.studying import Study
from ostend_services.lexicon.vocabulary import Heard, Vocabulary
from ostend_services.lexicon.words import named
from ostend_services.runtime.access import Tokens
from ostend_services.runtime.settings import Settings
from ostend_services.runtime.storage import Database

_STUDIES, _LARGEST_STUDY = 4, 4000
"""How many lexicons' working is kept between passes, and up to how many utterances."""
_RECHECK_SECONDS, _REFRESH_SECONDS = 2, 0.25


class Library:
    def __init__(self, settings: Settings) -> None:
        self._home = None if settings.database else settings.home
        self.ears, self.eyes = Hearing(settings), Seeing(settings)
        self.database = Database(settings, "lexicon", schema.MIGRATIONS, schema.HEAD)
        self.runner = jobs.Runner(self.database, self._learn, Tokens(settings.tokens).own)
        self._vocabulary = functools.lru_cache(maxsize=16)(self._load_vocabulary)
        self._recent = functools.lru_cache(maxsize=64)(lambda name, _: self.latest(name))
        self._channels = functools.lru_cache(maxsize=16)(self._load_channels)
        self._studies: dict[int, Study] = {}
        if not settings.private:
            self.runner.wake()

    def find(self, name: str) -> store.Lexicon:
        with self.database.read() as db:
            return store.find(db, name)

    @contextlib.contextmanager
    def intake(self, name: str, encoder: str = "", afresh: bool = False) -> Iterator[Intake]:
        """If `afresh`, even a recording that the lexicon holds is encoded."""

        def held(table: sa.Table, digests: Iterable[bytes]) -> set[bytes]:
            if afresh and table is schema.recordings:
                return set()
            with self.database.read() as db:
                return store.held(db, table, name, digests)

        with self.database.read() as db:
            encoder, model_id = store.encoder_for(db, name, encoder), store.speech_model(db, name)
        with contextlib.closing(Spool(self._home)) as spool:
            yield Intake(self.ears, self.eyes, spool, held, encoder, self.ears.model_id(model_id))

    def latest(self, name: str) -> Vocabulary:
        return self._vocabulary(self.find(name))

    def following(self, name: str) -> Callable[[], Vocabulary | None]:
        """Gives `latest` as of a moment ago, but not from before now. So one look at the database
        serves every open stream."""
        first = _moment()
        return lambda: self._recent(name, now) if (now := _moment()) > first else None

    def ready(self, name: str, required: Iterable[str] = (), check: bool = False) -> Vocabulary:
        """Its words, brought up to the phoneme service's model if they have fallen behind."""
        words = self.latest(name)
        if check or not words.settled or time.monotonic() > words.checked + _RECHECK_SECONDS:
            while words.words and not (
                words.settled and self.ears.model_id(words.model_id) == words.model_id
            ):
                upgrade.refit(self.database, self.find(name), self.ears)
                words = self.latest(name)
            words.checked = time.monotonic()
        for word in required:
            named(words.words, word)
        return words

    def listen(self, name: str, audio: common_pb2.Audio, best: bool, only: set[str]) -> list[Heard]:
        with _unless_outdated():
            return self.ready(name, only).listen(self.ears, audio, best, only)
        return self.ready(name, only, check=True).listen(self.ears, audio, best, only)

    def see(
        self, name: str, images: Sequence[common_pb2.Image]
    ) -> tuple[list[looking.Channel], Sequence[shape_pb2.EncodedImage]]:
        """The lexicon's words for things, and the images, from one and the same encoder."""
        lexicon = self.find(name)
        if not lexicon.encoder:
            raise looking.no_words()
        encoded = self.eyes.encode(images, lexicon.encoder)
        model_id = next((e.features.model_id for e in encoded if e.HasField("features")), "")
        return self._channels(lexicon, model_id), encoded

    def forget(self, lexicon: store.Lexicon | None = None) -> None:
        """After a deletion, so that no copy stays in memory or in the database's log."""
        self._vocabulary.cache_clear()
        self._recent.cache_clear()
        self._channels.cache_clear()
        self._studies.pop(lexicon.id if lexicon else 0, None)
        self.database.scrub()

    def _learn(self, lexicon: store.Lexicon, method: str) -> jobs.Work:
        study = self._studies.pop(lexicon.id, None) or Study(self.database, self.ears, self.eyes)
        advice = yield from study.learn(lexicon, method)
        if len(study) <= _LARGEST_STUDY:
            self._studies[lexicon.id] = study
        for oldest in list(self._studies)[:-_STUDIES]:
            self._studies.pop(oldest, None)
        return advice

    def _load_vocabulary(self, lexicon: store.Lexicon) -> Vocabulary:
        with self.database.read() as db:
            return Vocabulary(db, lexicon)

    def _load_channels(self, lexicon: store.Lexicon, _model_id: str) -> list[looking.Channel]:
        upgrade.encode_pictures(self.database, lexicon, self.eyes)
        with self.database.read() as db:
            sets = looking.prototypes(db, lexicon)
        limit = self.eyes.describe(lexicon.encoder).same_kind_distance
        return [
            looking.Channel(self.eyes, some, colour, 0 if colour else limit)
            for colour, some in sets.items()
        ]


def _moment() -> float:
    return time.monotonic() // _REFRESH_SECONDS


@contextlib.contextmanager
def _unless_outdated() -> Iterator[None]:
    try:
        yield
    except Conflict as error:
        if error.reason != "MODEL_MISMATCH":
            raise
