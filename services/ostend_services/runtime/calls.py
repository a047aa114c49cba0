"""The call being served, so that work done for it stops when it ends."""

import contextlib
import contextvars
import copy
import functools
import itertools
import os
import queue
import random
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import grpc

from ostend_services.runtime import metrics, yielding
from ostend_services.runtime.access import Grant
from ostend_services.runtime.cpu import cores
from ostend_services.runtime.inbox import Inbox

Item = TypeVar("Item")
Result = TypeVar("Result")

_REQUEST_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_NICENESS = {False: 4, True: 14}
"""Of bulk work, by whether it is in the background."""
_TURN_SECONDS = 0.02


class Cancelled(Exception):
    """The caller has gone, or its deadline has passed."""


class Call:
    def __init__(self, context: grpc.ServicerContext | None, authorization: str = "") -> None:
        """With no context it is the service's own work, done with that `authorization`."""
        self._context, self._cancelled = context, False
        self.grant = Grant()
        self.inbox: Inbox | None = None
        self.offset: float | None = None
        """A live stream's results are complete up to this many seconds."""
        given = {key: str(value) for key, value in context.invocation_metadata()} if context else {}
        self.authorization = given.get("authorization", authorization)
        self.background = context is None or given.get("x-ostend-background") == "1"
        """Whether its work gives way to that of other calls."""
        self.id = given.get("x-request-id", "")
        if not _REQUEST_ID.fullmatch(self.id):
            self.id = f"{random.getrandbits(64):016x}"
        self._outgoing: set[grpc.Future] = set()
        if context:
            context.add_callback(self.cancel)

    def inner(self) -> "Call":
        """For what it asks of another service in this process."""
        call = copy.copy(self)
        call.inbox = call.offset = None
        return call

    def check(self) -> None:
        if self.background:
            yielding.give_way()
        if self._cancelled or (self._context and not self._context.is_active()):
            raise Cancelled

    def metadata(self) -> tuple[tuple[str, str], ...]:
        """For calls to other services, which are made in the caller's name."""
        rank = ("x-ostend-background", str(int(self.background)))
        return ("x-request-id", self.id), ("authorization", self.authorization), rank

    def timeout(self) -> float | None:
        """Seconds until the deadline. With none, gRPC reports a number too large to pass on."""
        remaining = self._context.time_remaining() if self._context else 1e8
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

    def cancel(self) -> None:
        self._cancelled = True
        for outgoing in self._outgoing.copy():
            outgoing.cancel()


current: contextvars.ContextVar[Call] = contextvars.ContextVar("call")


def check() -> None:
    """Raise Cancelled if nobody is waiting for the present work any more."""
    if call := current.get(None):
        call.check()


def grant() -> Grant:
    return current.get().grant


def backlog() -> bool:
    """Whether more of the present stream is waiting to be read."""
    call = current.get(None)
    return bool(call and call.inbox and call.inbox.backlog())


def reached(seconds: float) -> None:
    """Mark the present stream as live, with all its results up to this time sent."""
    call = current.get()
    if call.offset is None:
        metrics.LIVE_STREAMS.inc()
    call.offset = seconds


def within(context: contextvars.Context, items: Iterable[Item]) -> Iterator[Item]:
    """Items that are each made as part of the call in `context`, whoever asks for them."""
    source = iter(items)
    while (item := context.run(next, source, None)) is not None:
        yield item


def compute(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map over all cores, in order. `work` must not wait for another service."""

    def timed(queued: tuple[float, Item]) -> Result:
        metrics.QUEUE_SECONDS.observe(time.perf_counter() - queued[0])
        check()
        return work(queued[1])

    pool = _compute_pool(bool((call := current.get(None)) and call.background))
    return _in_order(pool, timed, ((time.perf_counter(), item) for item in items))


def in_turns(steps: Iterator[Item]) -> Iterator[Item]:
    """Run one long computation as `compute` would, taking turns with other calls."""

    def turn(_: int) -> tuple[list[Item], bool]:
        """The steps that were made, and whether any may be left."""
        made, until = [], time.monotonic() + _TURN_SECONDS
        for step in steps:
            made.append(step)
            if time.monotonic() > until:
                return made, True
        return made, False

    more = True
    while more:
        made, more = next(compute(turn, [0]))
        yield from made


def ahead(items: Iterator[Item], count: int) -> Iterator[Item]:
    """The same items, in runs of `count`. Another core makes each run while the last is in use."""
    if cores() > 1:
        some = list(itertools.islice(items, count))
        with ThreadPoolExecutor(1) as pool:
            while len(some) == count:
                coming = pool.submit(list, itertools.islice(items, count))
                yield from some
                some = coming.result()
        yield from some
    yield from items


def overlap(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map with several calls to other services under way at once, in order."""
    if isinstance(items, Sized) and len(items) < 2:
        yield from map(work, items)
        return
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
def _compute_pool(background: bool) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "compute", _give_way, (_NICENESS[background],))


def _give_way(steps: int) -> None:
    """Live streams run on other threads, and come first. Only Linux ranks single threads."""
    if sys.platform == "linux":
        thread = threading.get_native_id()
        with contextlib.suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, os.getpid()) + steps
            os.setpriority(os.PRIO_PROCESS, thread, niceness)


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
