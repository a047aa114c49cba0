"""A lexicon's words as wake words, for Home Assistant and other Wyoming clients."""

import asyncio
import contextlib
import functools
import signal
import sys
from collections.abc import AsyncIterator

import numpy as np
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event
from wyoming.info import Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.server import AsyncEventHandler
from wyoming.wake import Detect, Detection, NotDetected

from ostend import AsyncClient, InputError, OstendError, Pcm, __version__
from ostend.aio import AsyncLexicon

_CREDIT = Attribution("Ostend", "")


async def serve(server: str | None, name: str, host: str, port: int) -> None:
    """Until SIGTERM or SIGINT."""
    async with AsyncClient(server) as client:
        lexicon, stopping = client.lexicon(name), asyncio.Event()
        words = await lexicon.words()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
        listener = await asyncio.start_server(functools.partial(_attend, lexicon), host, port)
        port = listener.sockets[0].getsockname()[1]
        print(f"Offering {len(words)} wake words at tcp://{host}:{port}", flush=True)
        with contextlib.closing(listener):
            await stopping.wait()


async def _attend(
    lexicon: AsyncLexicon, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with contextlib.suppress(ConnectionError, EOFError), contextlib.closing(writer):
        await _Handler(lexicon, reader, writer).run()


class _Handler(AsyncEventHandler):
    def __init__(
        self, lexicon: AsyncLexicon, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        super().__init__(reader, writer)
        self._lexicon = lexicon
        self._names: list[str] = []
        self._sound: asyncio.Queue[Pcm | None] = asyncio.Queue(64)
        self._listening: asyncio.Task[None] | None = None

    async def handle_event(self, event: Event) -> bool:
        try:
            if Describe.is_type(event.type):
                await self.write_event((await self._info()).event())
            elif Detect.is_type(event.type):
                self._names = Detect.from_event(event).names or []
            elif AudioStart.is_type(event.type):
                await self.disconnect()
            elif AudioChunk.is_type(event.type):
                await self._hear(AudioChunk.from_event(event))
            elif AudioStop.is_type(event.type):
                await self._finish()
        except OstendError as error:
            await self._complain(error)
            return False
        return True

    async def disconnect(self) -> None:
        if self._listening:
            self._listening.cancel()
        self._listening, self._sound = None, asyncio.Queue(64)

    async def _info(self) -> Info:
        models = [
            WakeModel(word.word, _CREDIT, True, word.word, None, languages=[], phrase=word.word)
            for word in await self._lexicon.words()
        ]
        about = "Your own words, learned by Ostend"
        return Info(wake=[WakeProgram("ostend", _CREDIT, True, about, __version__, models)])

    async def _hear(self, chunk: AudioChunk) -> None:
        if chunk.width != 2 or chunk.channels < 1 or len(chunk.audio) % (2 * chunk.channels):
            raise InputError("BAD_PCM", "audio must come as whole frames of 16-bit samples")
        if not self._listening:
            self._listening = asyncio.create_task(self._listen(chunk.timestamp or 0))
        samples = np.frombuffer(chunk.audio, "<i2").reshape(-1, chunk.channels)
        await self._sound.put(Pcm(samples, chunk.rate))

    async def _finish(self) -> None:
        if self._listening:
            await self._sound.put(None)
            await self._listening
        else:
            await self.write_event(NotDetected().event())
        await self.disconnect()

    async def _listen(self, first_ms: int) -> None:
        sound, detected = self._sound, False

        async def chunks() -> AsyncIterator[Pcm]:
            while chunk := await sound.get():
                yield chunk

        try:
            async for word in self._lexicon.listen_live(chunks(), words=self._names):
                detected = True
                await self.write_event(
                    Detection(word.word, first_ms + round(1000 * word.end)).event()
                )
            if not detected:
                await self.write_event(NotDetected().event())
        except (OstendError, ConnectionError) as error:
            if isinstance(error, OstendError):
                await self._complain(error)
            self.writer.close()
            while not sound.empty():  # So that the reader is not left waiting for room.
                sound.get_nowait()
            self._sound = asyncio.Queue()

    async def _complain(self, error: OstendError) -> None:
        print(f"ostend: {error.reason}", file=sys.stderr)
        await self.write_event(Error(error.message, error.reason).event())
