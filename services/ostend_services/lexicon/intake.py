"""Recordings and pictures on their way in: encoded once each, and held until the commit."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from ostend.v1 import common_pb2, lexicon_pb2, shape_pb2
from ostend_services.errors import BadInput, Unavailable
from ostend_services.lexicon import schema
from ostend_services.lexicon.hearing import Hearing
from ostend_services.lexicon.seeing import Seeing
from ostend_services.lexicon.store import Source
from ostend_services.media import audio
from ostend_services.runtime import messages
from ostend_services.runtime.skipping import Skips


class Spool:
    """A nameless file, so that a long lesson takes little memory and leaves nothing if it fails."""

    def __init__(self, folder: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._lock = threading.Lock()

    def put(self, encoding: bytes, data: bytes) -> Callable[[], tuple[bytes, bytes]]:
        try:
            with self._lock:
                start = self._file.tell()
                self._file.write(encoding + data)
                self._file.flush()
        except OSError as error:
            raise Unavailable("STORAGE", f"the lesson cannot be stored: {error}") from error
        first, second, handle = len(encoding), len(data), self._file.fileno()
        return lambda: (os.pread(handle, first, start), os.pread(handle, second, start + first))

    def close(self) -> None:
        self._file.close()


class Intake:
    """`held` tells which digests the lexicon has in a table. Those need no encoding."""

    def __init__(
        self,
        hearing: Hearing,
        seeing: Seeing,
        spool: Spool,
        held: Callable[[sa.Table, list[bytes]], set[bytes]],
        encoder: str,
        model_id: str,
    ) -> None:
        self.encoder, self.spool = encoder, spool
        self._hearing, self._seeing, self._held, self._model_id = hearing, seeing, held, model_id

    def recording(self, samples: audio.Samples, source: str, offset_seconds: float = 0) -> Source:
        return self.pcm(_as_kept(samples), source, offset_seconds)

    def pcm(self, pcm: bytes, source: str, offset_seconds: float) -> Source:
        digest = hashlib.sha256(pcm).digest()
        if self._held(schema.recordings, [digest]):
            return Source(digest, source, offset_seconds)
        content = self.spool.put(self._hearing.encode(pcm, self._model_id), pcm)
        return Source(digest, source, offset_seconds, self._model_id, content)

    def utterances(self, samples: audio.Samples) -> list[tuple[float, float]]:
        return self._hearing.utterances(_as_kept(samples))

    def pictures(
        self, pictures: Sequence[lexicon_pb2.Picture], skips: Skips
    ) -> list[Source | None]:
        """None for one that is skipped."""
        sources = [Source(_digest(p.image), messages.source(p.source)) for p in pictures]
        held = self._held(schema.pictures, [source.digest for source in sources])
        new = [p.image for p, s in zip(pictures, sources, strict=True) if s.digest not in held]
        results = iter(self._seeing.encode(new, self.encoder, reduced=True) if new else ())
        return [s if s.digest in held else self._spooled(s, next(results), skips) for s in sources]

    def _spooled(self, item: Source, result: shape_pb2.EncodedImage, skips: Skips) -> Source | None:
        if result.HasField("failure"):
            with skips.trying(item.source, "a picture"):
                raise BadInput(result.failure.reason, result.failure.message)
            return None
        content = self.spool.put(result.features.SerializeToString(), result.reduced)
        return Source(item.digest, item.source, 0, result.features.model_id, content)


def _as_kept(samples: audio.Samples) -> bytes:
    """At full scale, so that faint sound keeps its detail in 16 bits."""
    peak = max(float(np.abs(samples).max(initial=0)), 1e-9)
    return audio.to_int16(samples / np.float32(peak)).tobytes()


def _digest(image: common_pb2.Image) -> bytes:
    return hashlib.sha256(image.SerializeToString(deterministic=True)).digest()
