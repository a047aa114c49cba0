"""The SDK for asyncio. Each call runs its blocking twin on a thread, and can be cancelled."""

import asyncio
import contextlib
import contextvars
import functools
import threading
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
)
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Self, TypeAlias, TypeVar

from ostend import connection
from ostend.client import Client
from ostend.fusion import Fusion
from ostend.inputs import Pcm
from ostend.lexicon import Lexicon
from ostend.results import HeardWord, Update

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Chunks: TypeAlias = AsyncIterable[Pcm] | Iterable[Pcm]

_END: Any = object()


class _Errand:
    """A thread of its own, as a stream may hold one for hours. Leaving ends its calls."""

    def __enter__(self) -> Self:
        self._thread, self._context = ThreadPoolExecutor(1), contextvars.copy_context()
        self._calls = connection.Calls()
        self._context.run(connection.calls.set, self._calls)
        return self

    def __exit__(self, *exception: object) -> None:
        self._calls.cancel()
        self._thread.shutdown(wait=False)

    async def run(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._thread.submit(self._context.run, work))


async def _awaiting(work: Callable[[], Result]) -> Result:
    with _Errand() as errand:
        return await errand.run(work)


async def _iterating(make: Callable[[], Iterable[Result]]) -> AsyncGenerator[Result, None]:
    with _Errand() as errand:
        items = await errand.run(lambda: iter(make()))
        while (item := await errand.run(lambda: next(items, _END))) is not _END:
            yield item


async def _live(
    listen: Callable[[Iterable[Pcm]], Iterable[Result]], chunks: Chunks
) -> AsyncIterator[Result]:
    loop = asyncio.get_running_loop()
    waiting: list[Future[Pcm]] = []

    def pulled(source: AsyncIterator[Pcm]) -> Iterator[Pcm]:
        async def pull() -> Pcm:
            return await anext(source, _END)

        while True:
            waiting[:] = [asyncio.run_coroutine_threadsafe(pull(), loop)]
            if (chunk := waiting[0].result()) is _END:
                return
            yield chunk

    blocking = pulled(aiter(chunks)) if isinstance(chunks, AsyncIterable) else chunks
    try:
        async with contextlib.aclosing(_iterating(lambda: listen(blocking))) as items:
            async for item in items:
                yield item
    finally:
        for future in waiting:
            future.cancel()


def _awaited(
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]:
    @functools.wraps(method)
    async def call(self: Any, /, *given: Arguments.args, **named: Arguments.kwargs) -> Result:
        return await _awaiting(lambda: method(self._blocking(), *given, **named))

    return call


def _iterated(
    method: Callable[Concatenate[Any, Arguments], Iterable[Result]],
) -> Callable[Concatenate[Any, Arguments], AsyncIterator[Result]]:
    @functools.wraps(method)
    def call(
        self: Any, /, *given: Arguments.args, **named: Arguments.kwargs
    ) -> AsyncIterator[Result]:
        return _iterating(lambda: method(self._blocking(), *given, **named))

    return call


class AsyncLexicon:
    def __init__(self, blocking: Callable[[], Lexicon]) -> None:
        self._blocking = blocking

    def listen_live(self, chunks: Chunks, *, words: Iterable[str] = ()) -> AsyncIterator[HeardWord]:
        return _live(lambda sound: self._blocking().listen_live(sound, words=words), chunks)

    observe = _awaited(Lexicon.observe)
    observe_event = _awaited(Lexicon.observe_event)
    learn = _awaited(Lexicon.learn)
    learning = _awaited(Lexicon.learning)
    wait = _awaited(Lexicon.wait)
    teach = _awaited(Lexicon.teach)
    calibrate = _awaited(Lexicon.calibrate)
    listen = _awaited(Lexicon.listen)
    listen_each = _iterated(Lexicon.listen_each)
    look = _awaited(Lexicon.look)
    look_each = _iterated(Lexicon.look_each)
    which = _awaited(Lexicon.which)
    words = _awaited(Lexicon.words)
    word = _awaited(Lexicon.word)
    label = _awaited(Lexicon.label)
    confirm = _awaited(Lexicon.confirm)
    set_threshold = _awaited(Lexicon.set_threshold)
    forget = _awaited(Lexicon.forget)
    erase = _awaited(Lexicon.erase)
    save = _awaited(Lexicon.save)
    load = _awaited(Lexicon.load)
    report = _awaited(Lexicon.report)
    delete = _awaited(Lexicon.delete)


class AsyncFusion:
    def __init__(self, blocking: Callable[[], Fusion]) -> None:
        self._blocking = blocking

    train = _awaited(Fusion.train)
    classify = _iterated(Fusion.classify)
    consonants = _awaited(Fusion.consonants)
    fuse = _awaited(Fusion.fuse)
    evaluate = _awaited(Fusion.evaluate)
    models = _awaited(Fusion.models)
    export = _awaited(Fusion.export)
    delete = _awaited(Fusion.delete)


class AsyncClient:
    """Takes what `Client` takes, and connects on its first call."""

    def __init__(self, server: Any = None, **options: Any) -> None:
        self._connect = functools.partial(Client, server, **options)
        self._client: Client | None = None
        self._lock = threading.Lock()
        self.fusion = AsyncFusion(lambda: self._blocking().fusion)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        def close() -> None:
            with self._lock:
                if self._client:
                    self._client.close()

        await _awaiting(close)

    def lexicon(self, name: str = "default") -> AsyncLexicon:
        return AsyncLexicon(lambda: self._blocking().lexicon(name))

    def stream_phones(
        self, chunks: Chunks, *, model: str = "", interim: bool = False
    ) -> AsyncIterator[Update]:
        return _live(
            lambda sound: self._blocking().stream_phones(sound, model=model, interim=interim),
            chunks,
        )

    phones = _awaited(Client.phones)
    phones_each = _iterated(Client.phones_each)
    analyse = _awaited(Client.analyse)
    search = _iterated(Client.search)
    compare = _awaited(Client.compare)
    nearest_shapes = _awaited(Client.nearest_shapes)
    see = _iterated(Client.see)
    lexicons = _awaited(Client.lexicons)

    def _blocking(self) -> Client:
        with self._lock:
            self._client = self._client or self._connect()
            return self._client
