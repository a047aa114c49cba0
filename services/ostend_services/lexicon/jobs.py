"""Learning as a job: asked for in the database, and run by one replica at a time.

A job is pending while it has been asked for more often than answered. Its runner holds a lock that
dies with the process, so whoever next gets the lock takes up what a crash has left.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from ostend_services.errors import Refusal, Unavailable
from ostend_services.lexicon import schema, store
from ostend_services.lexicon.store import Lexicon
from ostend_services.runtime import calls, logs
from ostend_services.runtime.storage import Database

_POLL_SECONDS, _WAIT_SECONDS = 2, 0.1

Work = Generator[tuple[str, float], None, str]
"""Yields its stage and the share done, and returns advice."""

_jobs = schema.jobs


@dataclass(frozen=True)
class Job:
    asked: int = 0
    answered: int = 0
    method: str = ""
    stage: str = ""
    fraction: float = 0
    failed: bool = False
    message: str = ""


def status(db: sa.Connection, lexicon: Lexicon) -> Job:
    row = db.execute(sa.select(_jobs).filter_by(lexicon_id=lexicon.id)).first()
    return Job(*row[1:]) if row else Job()


def ask(db: sa.Connection, lexicon: Lexicon, method: str) -> int:
    """Returns the number of this request."""
    asked = status(db, lexicon).asked + 1
    if asked == 1:
        db.execute(_jobs.insert(), {**vars(Job(1, method=method)), "lexicon_id": lexicon.id})
    else:
        _update(db, lexicon, asked=asked, method=method)
    return asked


class Runner:
    def __init__(
        self, database: Database, learn: Callable[[Lexicon, str], Work], authorization: str
    ) -> None:
        self._database, self._learn = database, learn
        self._call, self._woken = calls.Call(None, authorization), threading.Event()
        self._unstarted = [threading.Thread(target=self._work, name="learner", daemon=True)]
        self._stopping = False

    def wake(self) -> None:
        """Look for pending jobs now, and every few seconds from now on."""
        with contextlib.suppress(IndexError):
            self._unstarted.pop().start()
        self._woken.set()

    def close(self) -> None:
        """The job under way stays pending, for another replica."""
        self._stopping = True
        self._call.cancel()
        self._woken.set()

    @contextlib.contextmanager
    def paused(self, lexicon: Lexicon) -> Iterator[None]:
        """Wait for any learning that is under way, and let none begin."""
        while True:
            with self._database.sole(lexicon.id) as mine:
                if mine:
                    yield
                    return
            time.sleep(_WAIT_SECONDS)
            calls.check()

    def run_now(self, lexicon: Lexicon, method: str) -> Work:
        """Learn as part of the present call."""
        calls.current.get().background = True
        with self.paused(lexicon):
            with self._database.write() as db:
                asked = ask(db, store.same(db, lexicon), method)
            return (yield from self._answer(lexicon, asked, method, own=False))

    def _answer(self, lexicon: Lexicon, asked: int, method: str, own: bool) -> Work:
        """The runner's `own` job stays pending if something that it needs is away."""
        work = self._learn(lexicon, method)
        try:
            while True:
                stage, fraction = next(work)
                self._record(lexicon, stage=stage, fraction=fraction)
                yield stage, fraction
        except StopIteration as done:
            self._record(lexicon, answered=asked, stage="", failed=False, message=done.value)
            return str(done.value)
        except BaseException as error:
            gone = isinstance(error, calls.Cancelled | GeneratorExit)
            message = "it was cancelled" if gone else "the service failed; its log says why"
            message = error.message if isinstance(error, Refusal) else message
            later = self._stopping or (own and isinstance(error, Unavailable))
            with contextlib.suppress(Unavailable):
                answer = {} if later else {"answered": asked}
                self._record(lexicon, **answer, stage="", failed=True, message=message)
            raise

    def _record(self, lexicon: Lexicon, **values: object) -> None:
        with self._database.write() as db:
            _update(db, lexicon, **values)

    def _work(self) -> None:
        calls.current.set(self._call)
        while not self._stopping:
            self._woken.clear()
            with _outlived():
                with self._database.read() as db:
                    pending = sa.select(schema.lexicons).join(_jobs)
                    rows = db.execute(pending.where(_jobs.c.asked > _jobs.c.answered)).all()
                for row in rows:
                    self._take_up(Lexicon(*row))
            self._woken.wait(_POLL_SECONDS)

    def _take_up(self, lexicon: Lexicon) -> None:
        with _outlived(), self._database.sole(lexicon.id) as mine:
            with self._database.read() as db:
                job = status(db, lexicon)
            if mine and job.asked > job.answered:
                list(self._answer(lexicon, job.asked, job.method, own=True))
                self._woken.set()  # Other replicas may have stored events meanwhile.
        time.sleep(1.5 * _WAIT_SECONDS)  # A call that waits for the lock gets its turn.


@contextlib.contextmanager
def _outlived() -> Iterator[None]:
    try:
        yield
    except Refusal as error:
        logs.info("learning stopped", reason=error.reason)
    except calls.Cancelled:
        pass
    except Exception:
        logs.exception("learning failed")


def _update(db: sa.Connection, lexicon: Lexicon, **values: object) -> None:
    db.execute(_jobs.update().filter_by(lexicon_id=lexicon.id), values)
