"""Calls that store many inputs, and may leave out the bad ones."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from ostend.errors import InputError

OnBad = Callable[[str, InputError], None] | None
"""Is told the path and the error of each input that is left out. With None, such an input fails
the call, and nothing is stored."""


class Skips:
    """What was left out is told when its `with` block ends, on the caller's own thread."""

    def __init__(self, on_bad: OnBad) -> None:
        self._on_bad, self.allowed = on_bad, on_bad is not None
        self._found: dict[tuple[str, str], InputError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for (source, _), error in self._found.items():
            assert self._on_bad
            self._on_bad(source, error)

    @contextlib.contextmanager
    def trying(self, source: str) -> Iterator[None]:
        """For reading one input. If that is bad, the rest of the block is passed over."""
        try:
            yield
        except InputError as error:
            if not self.allowed:
                raise
            self._found[source, error.message] = error

    def check_left(self, count: int) -> None:
        """If nothing is left, the last bad input fails the call."""
        if self._found and not count:
            raise self._found.popitem()[1]

    def add(self, skipped: Iterable[Any]) -> None:
        """Those that the server left out."""
        for m in skipped:
            self._found[m.source, m.failure.message] = InputError(
                m.failure.reason, m.failure.message
            )
