"""Helper processes, for work that is many small steps of Python.

Threads gain nothing on such work, as they spend the time passing the GIL round. A helper is
`python -m ostend_services.runtime.helpers`: it answers pickled calls on its standard streams.
"""

import contextlib
import os
import pickle
import select
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from ostend_services.runtime.cpu import cores

Result = TypeVar("Result")

WORTH_SECONDS = 0.25
"""Helpers take this long to start, so they are used once threads have been in each other's way
for longer."""
IDLE_SECONDS = 10

_own = threading.local()
"""Each thread has a helper to itself, which has its priority."""
_running: set[int] = set()
_busy_until = 0.0


def run(work: Callable[[], Result]) -> Result:
    """Call it here, or in a helper. It must pickle, and depend on nothing but what it holds."""
    global _busy_until
    began, crowded = time.monotonic(), bool(_running)
    _running.add(threading.get_ident())
    try:
        worth_it = cores() > 1 and _busy_until - began > WORTH_SECONDS
        if worth_it and (done := _ask(work)):
            if isinstance(done[0], Exception):
                raise done[0]
            return done[0]  # type: ignore[no-any-return]
        _busy_until = began if worth_it else _busy_until
        return work()
    finally:
        _running.remove(threading.get_ident())
        if crowded:
            now = time.monotonic()
            _busy_until = min(max(_busy_until, began) + now - began, now + IDLE_SECONDS / 2)


def _ask(work: Callable[[], Any]) -> tuple[Any] | None:
    """None if the helper has ended, or cannot be started."""
    try:
        if (helper := getattr(_own, "helper", None)) is None:
            command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
            helper = _own.helper = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, start_new_session=True
            )
            threading.Thread(target=helper.wait, daemon=True).start()
        assert helper.stdin and helper.stdout
        pickle.dump(work, helper.stdin)
        helper.stdin.flush()
        return (pickle.load(helper.stdout),)
    except (OSError, EOFError, pickle.UnpicklingError):
        if helper := vars(_own).pop("helper", None):
            with contextlib.suppress(OSError), helper:
                helper.kill()
        return None


def _serve() -> None:
    """Until the server ends, or has no more work for a while."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not be taken for an answer.
    while select.select([sys.stdin], [], [], IDLE_SECONDS)[0]:
        work = pickle.load(sys.stdin.buffer)
        try:
            answer = work()
        except Exception as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    with contextlib.suppress(Exception):  # The server then does the work itself.
        _serve()
    os._exit(0)
