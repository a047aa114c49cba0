"""The inputs that a call leaves out, so that it can do the rest."""

import contextlib
from collections.abc import Iterator

from ostend.v1 import common_pb2
from ostend_services.errors import BadInput, OverLimit, Refusal, about
from ostend_services.runtime import messages


class Skips:
    """Unless they are `allowed`, the first bad input fails the call."""

    def __init__(self, allowed: bool = False) -> None:
        self._allowed = allowed
        self._errors: dict[tuple[str, str], Refusal] = {}

    @contextlib.contextmanager
    def trying(self, source: str, unnamed: str) -> Iterator[None]:
        """For work on one input alone. If that is bad, the rest of the block is passed over."""
        name = messages.source(source) or unnamed
        try:
            with about(name):
                yield
        except (BadInput, OverLimit) as error:
            if not self._allowed or error.reason == "BUSY":
                raise
            # A copy, as its traceback would keep the input in memory.
            self._errors[source, error.message] = type(error)(error.reason, error.message)

    def check_left(self, count: int) -> None:
        """If nothing is left, fail as if nothing could be skipped."""
        if self._errors and not count:
            first, others = self._errors[min(self._errors)], len(self._errors) - 1
            rest = f"; {others} more cannot be used either" * bool(others)
            raise type(first)(first.reason, first.message + rest)

    def listed(self) -> list[common_pb2.Skipped]:
        return [
            common_pb2.Skipped(
                source=source, failure=common_pb2.Failure(reason=error.reason, message=message)
            )
            for (source, message), error in sorted(self._errors.items())
        ]
