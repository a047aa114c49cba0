"""Whole files that are too large for memory, on their way in or out."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from ostend_services.errors import OverLimit, Unavailable

MAX_UPLOAD_BYTES = 4 << 30


@contextlib.contextmanager
def scratch() -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        raise Unavailable("STORAGE", f"the server cannot hold the file: {error}") from error


@contextlib.contextmanager
def uploaded(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """A file in pieces. Some formats keep their index at the end, so it waits on disk."""
    with scratch() as file:
        for chunk in chunks:
            file.write(chunk)
            if file.tell() > MAX_UPLOAD_BYTES:
                raise OverLimit("TOO_LARGE", f"the file is over {MAX_UPLOAD_BYTES >> 30} GiB")
        file.seek(0)
        yield file
