"""The call being served, so that work done for it stops when it ends."""

import contextvars
import functools
import queue
import random
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import grpc

from ostend_services.runtime.access import Grant
from ostend_services.runtime.cpu import cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_REQUEST_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


class Cancelled(Exception):
    """The caller has gone, or its deadline has passed."""


class Call:
    def __init__(self, context: grpc.ServicerContext) -> None:
        self._context = context
        self.grant = Grant()
        given = {key: str(value) for key, value in context.invocation_metadata()}
        self.authorization, self.id = given.get("authorization", ""), given.get("x-request-id", "")
        if not _REQUEST_ID.fullmatch(self.id):
            self.id = f"{random.getrandbits(64):016x}"
        self._outgoing: set[grpc.Future] = set()
        context.add_callback(self._cancel_outgoing)

    def check(self) -> None:
        if not self._context.is_active():
            raise Cancelled

    def metadata(self) -> tuple[tuple[str, str], ...]:
        """For calls to other services, which are made in the caller's name."""
        return ("x-request-id", self.id), ("authorization", self.authorization)

    def timeout(self) -> float | None:
        """Seconds until the deadline. With none, gRPC reports a number too large to pass on."""
        remaining = self._context.time_remaining()
        return remaining if remaining < 1e8 else None

    def wait_for(self, outgoing: "grpc.Future[Result]") -> Result:
        """The result of a call to another service, which is cancelled if this one ends first."""
        self._outgoing.add(outgoing)
        try:
            self.check()
            return outgoing.result()
        except grpc.FutureCancelledError:
            raise Cancelled from None
        finally:
            self._outgoing.discard(outgoing)
            outgoing.cancel()

    def _cancel_outgoing(self) -> None:
        for outgoing in self._outgoing.copy():
            outgoing.cancel()


current: contextvars.ContextVar[Call] = contextvars.ContextVar("call")


def check() -> None:
    """Raise Cancelled if nobody is waiting for the present work any more."""
    if call := current.get(None):
        call.check()


def grant() -> Grant:
    return current.get().grant


def compute(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map over all cores, in order. `work` must not wait for another service."""
    return _in_order(_compute_pool(), work, items)


def overlap(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map with several calls to other services under way at once, in order."""
    with ThreadPoolExecutor(cores() + 1) as pool:
        yield from _in_order(pool, work, items)


def reporting(
    work: Callable[[Callable[[Item], None]], Result],
) -> Generator[Item, None, Result]:
    """Yield what `work` passes to its argument, as it runs on another thread."""
    news: queue.SimpleQueue[tuple[Item] | None] = queue.SimpleQueue()
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(contextvars.copy_context().run, work, lambda item: news.put((item,)))
        done.add_done_callback(lambda _: news.put(None))
        while wrapped := news.get():
            yield wrapped[0]
        return done.result()


@functools.cache
def _compute_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "compute")


def _in_order(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Only a few items are queued at a time, so memory stays flat and other calls get turns."""
    queued: deque[Future[Result]] = deque()
    try:
        for item in items:
            check()
            queued.append(pool.submit(contextvars.copy_context().run, work, item))
            if len(queued) > 2 * cores():
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        for future in queued:
            future.cancel()
