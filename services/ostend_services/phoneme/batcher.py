"""Runs the small pieces of many live streams through the net together."""

import queue
import threading
from collections import defaultdict
from concurrent.futures import Future

from ostend_services.phoneme.model import Model, Output, State
from ostend_services.phoneme.spectrum import Matrix
from ostend_services.runtime import metrics

_Job = tuple[Matrix, State, Future[Output]]


class Batcher:
    """A batch is whatever arrived while the last one ran, so a lone stream never waits."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="batcher", daemon=True).start()

    def run(self, features: Matrix, state: State) -> Output:
        result: Future[Output] = Future()
        self._jobs.put((features, state, result))
        return result.result()

    def _work(self) -> None:
        while True:
            by_length = defaultdict(list)
            waiting = [self._jobs.get()]
            for job in waiting + [self._jobs.get() for _ in range(self._jobs.qsize())]:
                by_length[len(job[0])].append(job)
            for jobs in by_length.values():
                metrics.BATCH_SIZE.observe(len(jobs))
                features, states, results = zip(*jobs, strict=True)
                try:
                    outputs = self._model.run(features, states)
                except Exception as error:
                    for result in results:
                        result.set_exception(error)
                else:
                    for result, output in zip(results, outputs, strict=True):
                        result.set_result(output)
