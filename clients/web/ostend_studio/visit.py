"""One open page. It sends sound, frames and commands, and is sent what to show."""

import asyncio
import base64
import contextlib
import json
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from typing import Any

from aiohttp import WSMsgType, web

import ostend
from ostend import InputError, NotFoundError, OstendError, Photo, ServerError, inputs, report
from ostend.results import Word
from ostend_studio.senses import Senses

_SOUND, _FRAME = 0, 1
"""The first byte of a binary message."""
_POLL_SECONDS = 0.5

Loop = Callable[[], Coroutine[Any, Any, None]]


class Visit:
    def __init__(
        self, page: web.WebSocketResponse, client: ostend.AsyncClient, name: str, encoder: str
    ) -> None:
        self._page, self._client, self._name, self._encoder = page, client, name, encoder
        self._lexicon = client.lexicon(name)
        self._mode, self._label = "learn", ""
        self._senses = Senses(16_000)
        self._frames: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(1)
        self._frame = self._background = b""
        self._loops: dict[str, asyncio.Task[None]] = {}
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        async with self._tasks:
            self._keep(self._watch_words)
            self._keep(self._watch_camera)
            async for message in self._page:
                if message.type == WSMsgType.BINARY:
                    self._sensed(message.data)
                elif message.type == WSMsgType.TEXT:
                    async with self._explained():
                        await self._obey(**json.loads(message.data))
            for loop in self._loops.values():
                loop.cancel()

    def _sensed(self, data: bytes) -> None:
        if data[:1] == bytes([_SOUND]) and len(data) % 2:
            self._senses.hear(data[1:])
        elif data[:1] == bytes([_FRAME]):
            self._frame = data[1:]
            with contextlib.suppress(asyncio.QueueFull):
                self._frames.put_nowait((self._senses.now, self._frame))

    async def _obey(self, do: str, **given: Any) -> None:
        match do:
            case "mode":
                self._mode, self._label = given["mode"], given["label"].strip()
            case "microphone":
                self._senses = Senses(max(1, int(given["rate"])))
                self._keep(self._watch_phones)
                self._keep(self._watch_speech)
            case "background":
                self._background = self._frame if given["on"] else b""
            case "label":
                await self._lexicon.label(await self._name_of(given["id"]), given["label"])
            case "confirm":
                await self._lexicon.confirm(await self._name_of(given["id"]))
            case "forget":
                await self._lexicon.forget(await self._name_of(given["id"]))
            case "files":
                self._soon(self._dropped(given["files"]))

    async def _name_of(self, id: str) -> str:
        """The page may not have heard of a new label yet."""
        for word in await self._lexicon.words():
            if word.id == id:
                return word.word
        raise NotFoundError("NO_WORD", "that word has gone")

    async def _watch_words(self) -> None:
        revision: str | None = None
        sent: dict[str, Word] = {}
        while True:
            try:
                learning = await self._lexicon.learning()
                await self._send("status", lexicon=self._name, **vars(learning))
                if learning.revision != revision:
                    words = await self._lexicon.words()
                    for word in words:
                        if sent.get(word.id) != word:
                            await self._describe(word)
                    sent, revision = {word.id: word for word in words}, learning.revision
                    await self._send("words", ids=list(sent))
            except NotFoundError as error:
                if error.reason == "NO_LEXICON":
                    sent, revision = {}, None
                    await self._send("status", lexicon=self._name, events=0, state="idle")
                    await self._send("words", ids=[])
            await asyncio.sleep(_POLL_SECONDS)

    async def _describe(self, word: Word) -> None:
        found = await self._lexicon.word(word.word, limit=3)
        await self._send(
            "word",
            **vars(found.word) | {"images": None},
            sound=report.data_url(found.sounds[0]),
            pictures=list(map(report.data_url, found.pictures)),
            surface=found.surface and report.surface_url(found.surface),
        )

    async def _watch_camera(self) -> None:
        while True:
            seconds, frame = await self._frames.get()
            photo = Photo(frame, background=self._background or None)
            (sight,) = [s async for s in self._client.see([photo], encoder=self._encoder)]
            if isinstance(sight, InputError):
                await self._send("sight", problem=sight.reason)
                continue
            self._senses.see(seconds, photo)
            outline = [] if sight.outline is None else sight.outline.round().tolist()
            await self._send("sight", outline=outline)
            if self._mode == "try":
                with _unless("NO_LEXICON", "NO_WORDS"):
                    await self._look(photo, asked=False)

    async def _watch_phones(self) -> None:
        began, senses = self._senses.now, self._senses
        async for update in self._client.stream_phones(senses.chunks(), interim=True):
            final, interim = ([p.phone for p in some] for some in (update.phones, update.interim))
            await self._send("phones", final=final, interim=interim)
            for utterance in update.utterances:
                if utterance.end is not None and self._mode != "try":
                    self._soon(
                        self._said(*senses.cut(began + utterance.start, began + utterance.end))
                    )

    async def _watch_speech(self) -> None:
        with contextlib.suppress(NotFoundError):  # Until there is a lexicon.
            await self._lexicon.learning()
            async for heard in self._lexicon.listen_live(self._senses.chunks()):
                await self._send("heard", words=[heard.word], asked=False)

    async def _said(self, sound: ostend.Pcm, photos: list[Photo]) -> None:
        if self._mode == "teach":
            await self._teach([sound], photos[:: 1 + len(photos) // 4])
        elif photos:
            await self._lexicon.observe_event(sound, photos, source="studio", encoder=self._encoder)
        else:
            await self._send("note", text="No object was in view, so that sentence was not kept.")

    async def _teach(
        self, sounds: Sequence[inputs.Audio], pictures: Sequence[inputs.Image]
    ) -> None:
        if not self._label:
            raise InputError("BAD_NAME", "type the word's name first, and then say it")
        examples = [(self._label, sound, () if n else pictures) for n, sound in enumerate(sounds)]
        taught = await self._lexicon.teach(examples, encoder=self._encoder)
        count = taught.words[0].examples
        step = "Say it again." if count < 3 else "That is enough: now choose Try."
        text = f"Example {count} of “{self._label}” is kept. {step}"
        await self._send("note", text=" ".join([text, *taught.warnings]))

    async def _look(self, picture: inputs.Image, asked: bool) -> None:
        words = [seen.word for seen in await self._lexicon.look(picture)]
        await self._send("seen", words=words, asked=asked)

    async def _dropped(self, files: list[dict[str, str]]) -> None:
        def of(kind: str) -> list[bytes]:
            return [base64.b64decode(f["data"]) for f in files if f["kind"] == kind]

        sounds, videos, pictures = of("sound"), of("video"), of("picture")
        if self._mode == "try":
            for sound in sounds + videos:
                words = [heard.word for heard in await self._lexicon.listen(sound)]
                await self._send("heard", words=words, asked=True)
            for picture in pictures:
                await self._look(picture, asked=True)
        elif self._mode == "teach" and sounds + videos:
            await self._teach(sounds + videos, pictures)
        elif videos and not sounds + pictures:
            await self._send("note", text="Watching and listening…")
            await self._lexicon.learn(map(ostend.Narration, videos), encoder=self._encoder)
            await self._send("note", text="The video is taken in.")
        elif sounds + videos and pictures:
            for sound in sounds + videos:
                await self._lexicon.observe_event(
                    sound, pictures, source="studio", encoder=self._encoder
                )
            await self._send("note", text="Kept. Now drop the next thing's files.")
        else:
            raise InputError("NO_EVENTS", "drop a thing's recordings and its pictures together")

    def _keep(self, loop: Loop) -> None:
        """Run it for as long as the page is open, and again a moment after it ends or fails."""

        async def again() -> None:
            while True:
                async with self._explained():
                    await loop()
                await asyncio.sleep(_POLL_SECONDS)

        if running := self._loops.get(loop.__name__):
            running.cancel()
        self._loops[loop.__name__] = self._tasks.create_task(again())

    def _soon(self, work: Coroutine[Any, Any, None]) -> None:
        """It is finished even if the page is closed meanwhile."""

        async def once() -> None:
            async with self._explained():
                await work

        self._tasks.create_task(once())

    @contextlib.asynccontextmanager
    async def _explained(self) -> AsyncIterator[None]:
        try:
            yield
        except OstendError as error:
            text = f"{error.message[:1].upper()}{error.message[1:]}."
            await self._send("lost" if isinstance(error, ServerError) else "problem", text=text)

    async def _send(self, show: str, **fields: object) -> None:
        with contextlib.suppress(ConnectionError):
            await self._page.send_json({"show": show, **fields})


@contextlib.contextmanager
def _unless(*reasons: str) -> Iterator[None]:
    try:
        yield
    except OstendError as error:
        if error.reason not in reasons:
            raise
