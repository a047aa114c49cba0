"""Many inputs, with a few calls under way at once and each input's failure kept to itself."""

import contextvars
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ostend import inputs
from ostend.errors import InputError
from ostend.v1 import common_pb2

Item = TypeVar("Item")
Result = TypeVar("Result")

_AT_ONCE = min(8, (os.cpu_count() or 1) + 1)

Progress = Callable[[str, float], None]
"""Is told what is being done, and the share of that which is finished."""


def quiet(stage: str, fraction: float) -> None:
    pass


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result | InputError]:
    """Map in order. An InputError takes its item's place; any other error ends it all."""

    def attempt(item: Item) -> Result | InputError:
        try:
            return work(item)
        except InputError as error:
            return error

    return _in_order(attempt, items)


def each_image(
    call: Callable[[list[common_pb2.Image]], Sequence[Any]], images: Iterable[inputs.Image]
) -> Iterator[Any]:
    """Each image's result from a bulk `call`, or an InputError where it has a failure."""

    def send(batch: list[common_pb2.Image | InputError]) -> list[Any]:
        replies = iter(call([item for item in batch if not isinstance(item, InputError)]))
        return [item if isinstance(item, InputError) else checked(next(replies)) for item in batch]

    for results in _in_order(send, inputs.image_batches(images)):
        yield from results


def checked(reply: Any) -> Any:
    failure = reply.failure
    return InputError(failure.reason, failure.message) if reply.HasField("failure") else reply


def _in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    pool = ThreadPoolExecutor(_AT_ONCE)
    queued: deque[Future[Result]] = deque()
    try:
        for item in items:
            queued.append(pool.submit(contextvars.copy_context().run, work, item))
            if len(queued) > 2 * _AT_ONCE:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
