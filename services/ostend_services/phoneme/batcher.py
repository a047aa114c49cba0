"""Runs the small pieces of many live streams together, on one thread.

The net is quicker in batches. The rest is small steps of numpy, which on many threads would spend
more time passing the GIL round than working.
"""

import queue
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ostend_services.media.audio import Samples
from ostend_services.phoneme.model import Model
from ostend_services.phoneme.recognizer import Heard, Recognizer
from ostend_services.runtime import metrics

Result = TypeVar("Result")


@dataclass(frozen=True)
class _Job:
    recognizer: Recognizer
    samples: Samples
    then: Callable[[Heard], Any]
    outcome: "queue.SimpleQueue[Any]"


class Batcher:
    """A batch is whatever arrived while the last one ran, so a lone stream never waits."""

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
        while True:
            jobs = [self._jobs.get()]
            jobs += [self._jobs.get() for _ in range(self._jobs.qsize())]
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
