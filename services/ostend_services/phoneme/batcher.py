"""Runs the small pieces of many live streams together, on one thread.

The net is quicker in batches. The rest is small steps of numpy, which on many threads would spend
more time passing the GIL round than working.
"""

import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ostend_services.media.audio import Samples
from ostend_services.phoneme.model import Model
from ostend_services.phoneme.recognizer import Heard, Recognizer
from ostend_services.runtime import metrics

Result = TypeVar("Result")

_MANY, _APART_SECONDS = 16, 0.02


@dataclass(frozen=True)
class _Job:
    recognizer: Recognizer
    samples: Samples
    then: Callable[[Heard], Any]
    outcome: "queue.SimpleQueue[Any]"


class Batcher:
    """Among many streams, batches start a little apart so that they fill. A few never wait."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="batcher", daemon=True).start()

    def push(
        self, recognizer: Recognizer, samples: Samples, then: Callable[[Heard], Result]
    ) -> Result | None:
        """`recognizer.push`, and `then` on what it gives, if anything."""
        self._jobs.put(job := _Job(recognizer, samples, then, queue.SimpleQueue()))
        outcome: Result | Exception | None = job.outcome.get()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _work(self) -> None:
        recent: deque[int] = deque(maxlen=_MANY)
        due = 0.0
        while True:
            jobs = [self._jobs.get()]
            if len(set(recent)) == _MANY:
                time.sleep(max(0, due - time.monotonic()))
            due = time.monotonic() + _APART_SECONDS
            jobs += [self._jobs.get() for _ in range(self._jobs.qsize())]
            recent.extend(id(job.recognizer) for job in jobs)
            try:
                outcomes = self._run(jobs)
            except Exception as error:
                outcomes = [error] * len(jobs)
            for job, outcome in zip(jobs, outcomes, strict=True):
                job.outcome.put(outcome)

    def _run(self, jobs: list[_Job]) -> list[Any]:
        by_length, outcomes = defaultdict(dict), [None] * len(jobs)  # type: ignore[var-annotated]
        for n, job in enumerate(jobs):
            if (features := job.recognizer.features(job.samples)) is not None:
                by_length[len(features)][n] = features
        for some in by_length.values():
            metrics.BATCH_SIZE.observe(len(some))
            outputs = self._model.run(list(some.values()), [jobs[n].recognizer.state for n in some])
            for n, output in zip(some, outputs, strict=True):
                outcomes[n] = jobs[n].then(jobs[n].recognizer.decode(output))
        return outcomes
