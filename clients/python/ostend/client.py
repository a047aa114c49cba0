"""The way in to all the services."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np

from ostend import inputs, phonemes, segments, shapes, spreading
from ostend.connection import Connection
from ostend.errors import InputError
from ostend.fusion import Fusion
from ostend.lexicon import Lexicon
from ostend.local import LocalServer
from ostend.reaching import Tls
from ostend.results import Analysis, LexiconSummary, Match, Neighbour, Recognition, Sight, Update
from ostend.v1 import lexicon_pb2
from ostend.v1.lexicon_pb2_grpc import LexiconServiceStub


class Client:
    """Talks to `server` or OSTEND_SERVER. With neither, it starts services of its own, which keep
    their data in `home` or OSTEND_HOME and end when it is closed.

    It may be shared among threads. `timeout` is in seconds, for each call; the default is none.
    `token` and `tls` default to OSTEND_TOKEN and OSTEND_TLS_CA, _CERT and _KEY.
    """

    def __init__(
        self,
        server: str | LocalServer | None = None,
        *,
        home: str | Path | None = None,
        timeout: float | None = None,
        token: str | None = None,
        tls: Tls | None = None,
    ) -> None:
        self._connection = Connection(
            server, Path(home).expanduser() if home else None, timeout, token, tls
        )
        self.fusion = Fusion(self._connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def phones(self, audio: inputs.Audio, *, model: str = "") -> Recognition:
        """The phones and utterances of a recording."""
        return phonemes.recognize(self._connection, audio, model)

    def phones_each(
        self, recordings: Iterable[inputs.Audio], *, model: str = ""
    ) -> Iterator[Recognition | InputError]:
        """`phones` for many recordings at once. A bad one gives its error in its place."""
        return spreading.each(
            self._connection,
            ["phoneme"],
            lambda via, audio: phonemes.recognize(via, audio, model),
            recordings,
        )

    def stream_phones(
        self, chunks: Iterable[inputs.Pcm], *, model: str = "", interim: bool = False
    ) -> Iterator[Update]:
        """Phones as the sound arrives. `chunks` is read on another thread."""
        return phonemes.stream(self._connection, chunks, model, interim)

    def analyse(self, audio: inputs.Audio, *, model: str = "") -> Analysis:
        """`phones`, with the posteriors and the spectrogram."""
        return phonemes.analyse(self._connection, audio, model)

    def search(
        self, query: inputs.Audio, recordings: Iterable[inputs.Audio], count: int = 3
    ) -> Iterator[list[Match] | InputError]:
        """The stretches of each recording that sound most like the query, best first."""
        return segments.search(self._connection, query, recordings, count)

    def compare(self, recordings: Iterable[inputs.Audio], distance: str = "warped") -> np.ndarray:
        """The matrix of distances between short recordings: "warped", "hmm" or "edit"."""
        return segments.compare(self._connection, recordings, distance)

    def nearest_shapes(
        self,
        things: Iterable[shapes.Thing],
        count: int = 5,
        *,
        encoder: str = "",
        colour: bool = False,
        done: Callable[[], None] = lambda: None,
    ) -> list[list[Neighbour] | InputError]:
        """Each thing's nearest among the others. `done` is called as each is encoded."""
        return shapes.nearest(self._connection, things, count, encoder, colour, done)

    def see(
        self, images: Iterable[inputs.Image], *, encoder: str = ""
    ) -> Iterator[Sight | InputError]:
        """What the shape service makes of each picture."""
        return shapes.sights(self._connection, images, encoder)

    def lexicon(self, name: str = "default") -> Lexicon:
        """The lexicon of that name, which comes to be when it first observes or is taught."""
        return Lexicon(self._connection, name)

    def lexicons(self) -> list[LexiconSummary]:
        method = self._connection.stub(LexiconServiceStub).ListLexicons
        reply = self._connection.call(method, lexicon_pb2.ListLexiconsRequest())
        return [LexiconSummary(m.name, m.events, m.words) for m in reply.lexicons]
