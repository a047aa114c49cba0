"""A whole lexicon as one file, and back. protos/ostend/v1/archive.proto gives the format."""

import contextlib
import io
import wave
import zipfile
from collections.abc import Iterator
from typing import IO

import sqlalchemy as sa
from google.protobuf import json_format
from google.protobuf.message import DecodeError

from ostend import wire
from ostend.v1 import archive_pb2 as pb
from ostend.v1 import common_pb2, lexicon_pb2, shape_pb2
from ostend_services.errors import BadInput, Conflict
from ostend_services.lexicon import events, guarding, hearing, replies, schema, store, words
from ostend_services.lexicon.intake import Intake
from ostend_services.lexicon.observing import seconds_of
from ostend_services.lexicon.words import Example, Word
from ostend_services.media import audio
from ostend_services.runtime import calls, messages

FORMAT = 1
_MANIFEST = "lexicon.json"
_MAX_MEMBER_BYTES = 512 << 20
_DAMAGE = (
    zipfile.BadZipFile,
    json_format.Error,
    wave.Error,
    DecodeError,
    KeyError,
    ValueError,
    EOFError,
    RuntimeError,
    OSError,
)


def write(db: sa.Connection, lexicon: store.Lexicon, file: IO[bytes]) -> None:
    manifest = pb.Archive(format=FORMAT, encoder=lexicon.encoder)
    sounds: dict[int, int] = {}
    pictures: dict[int, int] = {}
    with zipfile.ZipFile(file, "w") as out:
        for table, places in ((schema.recordings, sounds), (schema.pictures, pictures)):
            for row in store.rows(db, table, lexicon):
                calls.check()
                n = places[row.id] = len(places)
                entry = getattr(manifest, table.name).add(source=row.source, digest=row.digest)
                if table is schema.recordings:
                    entry.offset.CopyFrom(wire.duration(row.offset_seconds))
                    out.writestr(f"recordings/{n}.wav", audio.wav_file(row.data))
                else:
                    entry.features = row.encoding
                    out.writestr(f"pictures/{n}", row.data)
        for event in events.every(db, lexicon):
            manifest.events.add(
                recording=sounds[event.recording],
                pictures=[pictures[n] for n in event.pictures],
                source=event.source,
                passing=event.passing,
            ).time.FromMicroseconds(round(event.time * 1e6))
        manifest.words.extend(_archived(w, sounds, pictures) for w in store.words(db, lexicon))
        manifest.backgrounds.extend(
            sounds[n] for n in store.recordings_in(db, schema.backgrounds, lexicon)
        )
        out.writestr(_MANIFEST, json_format.MessageToJson(manifest, indent=None))


class Reading:
    """A file that is being checked and encoded. Nothing in it is trusted."""

    def __init__(self, file: IO[bytes]) -> None:
        with _checked():
            self._zip = zipfile.ZipFile(file)
            members = self._zip.infolist()
            if sum(member.file_size for member in members) > file.seek(0, io.SEEK_END):
                raise ValueError("its members must not be compressed")
            text = self._member(_MANIFEST)
            self._manifest = json_format.Parse(text, pb.Archive(), ignore_unknown_fields=True)
            if self._manifest.format > FORMAT:
                raise Conflict("NEWER_FILE", "the file is from a newer Ostend; upgrade this one")
            messages.check_range(self._manifest.format, 1, FORMAT, "its format")
            messages.check_count(len(self._manifest.events), events.MAX_EVENTS, "events")
            self.encoder = self._manifest.encoder
            if self._manifest.pictures and self.encoder not in (
                "outline",
                "paper",
                "dinov2",
                "given",
            ):
                raise ValueError("it names no known encoder")
        self._recordings: list[store.Source] = []
        self._pictures: list[store.Source] = []
        self._seconds: dict[int, float] = {}

    def take(self, intake: Intake) -> Iterator[float]:
        """Yields the share that is done."""

        def recording(n: int) -> store.Source:
            entry = self._manifest.recordings[n]
            with _checked(), wave.open(io.BytesIO(self._member(f"recordings/{n}.wav"))) as sound:
                if sound.getparams()[:3] != (1, 2, audio.RATE):
                    raise ValueError("a recording is not 16-bit mono at 16 kHz")
                pcm, offset = sound.readframes(sound.getnframes()), wire.seconds(entry.offset)
                messages.check_range(offset, 0, audio.MAX_SECONDS, "an offset")
            self._seconds[n] = len(pcm) / 2 / audio.RATE
            return intake.pcm(pcm, messages.source(entry.source), offset)

        sizes = set()
        for n, entry in enumerate(self._manifest.pictures):
            with _checked():
                view = shape_pb2.ViewFeatures.FromString(entry.features)
                if entry.features:
                    parts = (
                        messages.floats(t, "a view", 2).shape for t in (view.shape, view.colour)
                    )
                    sizes.add((view.model_id, view.shape.data_type, view.colour.data_type, *parts))
                if len(sizes) > len({size[0] for size in sizes}) or len(entry.digest) != 32:
                    raise ValueError("its pictures' features do not fit each other")
                content = intake.spool.put(entry.features, self._member(f"pictures/{n}"))
                names = (messages.source(entry.source), 0, messages.source(view.model_id))
                self._pictures.append(store.Source(entry.digest, *names, content))
        count = len(self._manifest.recordings)
        for source in calls.overlap(recording, range(count)):
            self._recordings.append(source)
            yield len(self._recordings) / count

    def commit(self, db: sa.Connection, lexicon: store.Lexicon) -> None:
        sound_ids = store.add_sources(db, schema.recordings, lexicon, self._recordings)
        picture_ids = store.add_pictures(db, lexicon, self._pictures, self.encoder)
        sounds = {n: sound_ids[source.digest] for n, source in enumerate(self._recordings)}
        pictures = {n: picture_ids[source.digest] for n, source in enumerate(self._pictures)}
        with _checked():
            shown = [
                events.Event(
                    sounds[e.recording],
                    [pictures[n] for n in e.pictures or [-1]],
                    messages.source(e.source),
                    seconds_of(e.time),
                    e.passing,
                )
                for e in self._manifest.events
            ]
            new = [self._word(word, sounds, pictures) for word in self._manifest.words]
            if not len(new) == len({w.name for w in new}) == len({w.uid for w in new}):
                raise ValueError("two of its words have one name or id")
            backgrounds = {sounds[n] for n in self._manifest.backgrounds}
        events.add(db, lexicon, shown)
        events.check_size(db, lexicon)
        store.set_backgrounds(db, lexicon, backgrounds)
        store.replace_words(db, lexicon, [], new)

    def _member(self, name: str) -> bytes:
        if self._zip.getinfo(name).file_size > _MAX_MEMBER_BYTES:
            raise ValueError(f"{name} is too large")
        return self._zip.read(name)

    def _word(
        self, kept: pb.ArchivedWord, sounds: dict[int, int], pictures: dict[int, int]
    ) -> Word:
        word, examples = kept.word, []
        for example in kept.examples:
            start, end = wire.seconds(example.start), wire.seconds(example.end)
            start, end = messages.span(start, end, self._seconds[example.recording])
            messages.check_range(end - start, 0.06, 30, "an example's length")
            examples.append(Example(sounds[example.recording], start, end))
        messages.check_range(len(examples), 1, 1000, "the number of examples")
        messages.check_count(len(kept.counterexamples), guarding.MAX_COUNTEREXAMPLES, "counters")
        messages.check_range(round(word.threshold, 6), 0.05, 1, "a threshold")
        messages.check_range(kept.radius, 1e-3, 2, "a radius")
        messages.check_range(word.score, -1.01, 1.01, "a score")
        frames = messages.floats(kept.template.embeddings, "a template", 2)
        spoken = messages.floats(kept.template.speech, "a template", 1)
        fits = 3 <= len(frames) == len(spoken) <= 1600
        if kept.HasField("surface"):
            plot = kept.surface
            axes = (
                messages.floats(t, "radii", 1, 1e9)
                for t in (plot.acoustic_radii, plot.visual_radii)
            )
            if messages.floats(plot.bits, "a surface", 2).shape != tuple(map(len, axes)):
                raise ValueError("a surface does not fit its radii")
        return Word(
            words.hidden_name() if kept.rejected else messages.name(word.word, "a word"),
            kept.labelled,
            word.taught,
            messages.source(" ".join(word.phones)),
            word.score,
            kept.radius,
            kept.template.SerializeToString() if fits else hearing.NO_TEMPLATE,
            examples,
            [pictures[n] for n in kept.prototypes],
            [sounds[n] for n in kept.counterexamples],
            threshold=round(word.threshold, 6),
            rejected=kept.rejected,
            confirmed=word.confirmed,
            colour=word.colour,
            surface=kept.surface.SerializeToString(),
            uid=messages.name(word.id, "a word's id"),
        )


def _archived(word: Word, sounds: dict[int, int], pictures: dict[int, int]) -> pb.ArchivedWord:
    return pb.ArchivedWord(
        word=lexicon_pb2.Word(
            word="" if word.rejected else word.name,
            phones=word.phones.split(),
            score=word.score,
            taught=word.taught,
            threshold=word.threshold,
            id=word.uid,
            colour=word.colour,
            confirmed=word.confirmed,
        ),
        labelled=word.labelled,
        rejected=word.rejected,
        template=messages.stored(common_pb2.SpeechFeatures, word.template),
        radius=word.radius,
        examples=[
            pb.ArchivedExample(
                recording=sounds[e.recording],
                start=wire.duration(e.start),
                end=wire.duration(e.end),
            )
            for e in word.examples
        ],
        prototypes=[pictures[n] for n in word.prototypes],
        counterexamples=[sounds[n] for n in word.counterexamples],
        surface=replies.surface(word),
    )


@contextlib.contextmanager
def _checked() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, BadInput) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        message = f"the file is not an exported lexicon, or is damaged: {cause}"
        raise BadInput("BAD_LEXICON", message) from error
