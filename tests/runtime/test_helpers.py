"""Work that leaves the server's threads: for helper processes, or for a moment."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ostend_services.runtime import helpers, yielding
from support import BLANK_IMAGE, LESSON


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(helpers, "WORTH_SECONDS", -float("inf"))
    monkeypatch.setattr(helpers, "cores", lambda: 2)


def test_a_helper_gives_the_same_views_and_refusals(client, request):
    pictures = [*sorted(LESSON.glob("new/*.jpg"))[:3], BLANK_IMAGE]
    *here, _ = client.see(pictures)
    request.getfixturevalue("always")
    *there, blank = client.see(pictures)
    assert blank.reason == "NO_OBJECT"
    assert all(np.array_equal(a.shape, b.shape) for a, b in zip(here, there, strict=True))


def test_work_is_done_here_if_its_helper_has_gone(always):
    with ThreadPoolExecutor(1) as thread:

        def where():
            return thread.submit(helpers.run, os.getpid).result()

        first = where()
        assert where() == first != os.getpid()
        os.kill(first, 9)
        assert where() == os.getpid()
        assert where() not in (first, os.getpid())


def test_a_lone_thread_starts_no_helper(monkeypatch):
    monkeypatch.setattr(helpers, "_busy_until", 0.0)
    assert {helpers.run(os.getpid) for _ in range(1000)} == {os.getpid()}


def test_background_work_waits_for_an_urgent_call_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(yielding, "_PAUSE_SECONDS", 60)
    with yielding.urgent():
        (waiting := threading.Thread(target=yielding.give_way)).start()
        waiting.join(0.1)
        assert waiting.is_alive()
    waiting.join(30)
    assert not waiting.is_alive()
    monkeypatch.setattr(yielding, "_PAUSE_SECONDS", 0.01)
    with yielding.urgent():
        yielding.give_way()
