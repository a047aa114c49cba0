import queue
import threading
from types import SimpleNamespace

import pytest

from ostend import wire
from ostend.v1 import shape_pb2, shape_pb2_grpc
from ostend_services.errors import OverLimit
from ostend_services.runtime import crowding
from ostend_services.runtime.crowding import FEW_CALLS, Forecast
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings
from support import refused

MANY = 4 * FEW_CALLS


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(crowding, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def taken(clock):
    """Whether a call is taken in this crowd. If so, it lasts these seconds."""
    present = SimpleNamespace(crowd=0)
    forecast = Forecast(lambda: present.crowd)

    def taken(crowd, seconds=0.0, timeout=3):
        present.crowd = crowd
        try:
            with forecast.within(timeout):
                clock.now += seconds
        except OverLimit:
            return False
        return True

    return taken


def test_a_crowd_is_refused_from_the_size_that_would_make_it_late(taken):
    assert taken(MANY, 1)
    assert taken(MANY, 1)
    assert not taken(3 * MANY)


def test_few_calls_are_taken_however_slow(taken):
    assert all(taken(FEW_CALLS, 100) for _ in range(20))
    assert not taken(FEW_CALLS + 1)


@pytest.mark.parametrize("timeout", [None, 1, 60])
def test_slow_calls_do_not_speak_for_those_with_another_deadline(taken, timeout):
    assert taken(MANY, 100)
    assert not taken(MANY)
    assert taken(MANY, timeout=timeout)


def test_one_slow_call_among_quick_ones_turns_nobody_away(taken):
    assert all(taken(MANY, seconds) for seconds in (0.1, 0.1, 100, 0.1))


def test_a_crowd_is_taken_again_once_calls_are_quick(taken):
    assert all(taken(1, 10) for _ in range(100))
    assert not taken(MANY)
    assert all(taken(1, 0.01) for _ in range(8))
    assert taken(MANY)


def test_a_crowded_server_refuses_only_the_call_that_would_be_late(tmp_path, clock, monkeypatch):
    arrived, go = queue.SimpleQueue(), threading.Semaphore(1)

    def slow(*_):
        arrived.put(None)
        go.acquire(timeout=60)
        clock.now += 1000
        return shape_pb2.ShapeServiceDescribeResponse()

    monkeypatch.setattr("ostend_services.shape.servicer.Servicer.Describe", slow)
    server = Server(Settings(tmp_path, ("shape",), "127.0.0.1:0"))
    request = shape_pb2.ShapeServiceDescribeRequest()
    try:
        describe = shape_pb2_grpc.ShapeServiceStub(wire.connect(server.address)).Describe
        describe(request, timeout=100)
        held = [describe.future(request, timeout=100) for _ in range(FEW_CALLS)]
        for _ in range(FEW_CALLS + 1):
            arrived.get(timeout=60)
        with refused("RESOURCE_EXHAUSTED", "BUSY"):
            describe(request, timeout=100)
        held.append(describe.future(request))
        arrived.get(timeout=60)
        go.release(len(held))
        assert [call.exception() for call in held] == [None] * len(held)
    finally:
        server.drain(0)
