"""Refusals that any module may raise; the runtime turns each kind into a gRPC status."""

import contextlib
from collections.abc import Iterator


class Refusal(Exception):
    """A call that cannot be served, for a cause that the caller may read.

    `reason` is a stable UPPER_SNAKE_CASE name for programs; the message is for people.
    """

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class BadInput(Refusal):
    """The request is wrong whatever state the server is in."""


class OverLimit(Refusal):
    """The request is past a stated limit."""


class NotFound(Refusal):
    """The request names something that does not exist."""


class Conflict(Refusal):
    """The request is sound, but does not fit the server's present state."""


class Unauthenticated(Refusal):
    """The caller has not shown who they are."""


class Forbidden(Refusal):
    """The caller may not do this."""


class Unavailable(Refusal):
    """Something that the service depends on cannot be used just now."""


class TimedOut(Refusal):
    """The time allowed has passed."""


@contextlib.contextmanager
def about(source: str) -> Iterator[None]:
    """Put the name of the input in front of any complaint about it."""
    try:
        yield
    except (BadInput, OverLimit) as error:
        raise type(error)(error.reason, f"{source}: {error}" if source else str(error)) from error
