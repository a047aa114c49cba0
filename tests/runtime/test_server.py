import json
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from ostend import wire
from ostend.v1 import (
    common_pb2,
    phoneme_pb2,
    phoneme_pb2_grpc,
    segment_pb2,
    segment_pb2_grpc,
    shape_pb2,
    shape_pb2_grpc,
)
from ostend_services.media import audio
from ostend_services.runtime import cpu, handlers
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import DEFAULT_ADDRESS, Settings
from support import ostend, refused, serving

SERVING, NOT_SERVING = (
    health_pb2.HealthCheckResponse.SERVING,
    health_pb2.HealthCheckResponse.NOT_SERVING,
)


def health(channel, service=""):
    request = health_pb2.HealthCheckRequest(service=service)
    return health_pb2_grpc.HealthStub(channel).Check(request, timeout=30).status


def open_stream(channel, speech):
    """A live stream that the server has begun to answer, and the queue that feeds it."""
    requests = queue.SimpleQueue()
    requests.put(phoneme_pb2.StreamingRecognizeRequest(config={"interim": True}))
    requests.put(phoneme_pb2.StreamingRecognizeRequest(audio=audio.to_int16(speech).tobytes()))
    call = phoneme_pb2_grpc.PhonemeServiceStub(channel).StreamingRecognize(iter(requests.get, None))
    next(call)
    return call, requests


@pytest.fixture
def start(tmp_path):
    servers = []

    def start(*services, **settings):
        servers.append(Server(Settings(tmp_path, services, "127.0.0.1:0", **settings)))
        return servers[-1], wire.connect(servers[-1].address)

    yield start
    for server in servers:
        server.drain(0)


def test_the_default_address_is_loopback():
    assert DEFAULT_ADDRESS.startswith("127.0.0.1:")


def test_a_server_is_healthy_only_once_loaded(start):
    server, channel = start("shape")
    assert health(channel) == NOT_SERVING
    server.load()
    assert health(channel) == health(channel, "ostend.v1.ShapeService") == SERVING


def test_reflection_lists_every_service_with_its_types(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    names = {
        f"ostend.v1.{name}Service" for name in ("Phoneme", "Segment", "Shape", "Lexicon", "Fusion")
    }
    assert names <= set(database.get_services())
    assert database.FindFileContainingSymbol("ostend.v1.Audio").name == "ostend/v1/common.proto"


def test_a_malformed_message_is_the_callers_fault(channel):
    with refused("INVALID_ARGUMENT", "BAD_MESSAGE"):
        channel.unary_unary("/ostend.v1.PhonemeService/Recognize")(b"\xff\xff\xff")


def test_an_unexpected_error_does_not_reach_the_caller(channel, monkeypatch):
    def fail(*_):
        raise RuntimeError("a secret")

    monkeypatch.setattr("ostend_services.shape.servicer.Servicer.Describe", fail)
    with refused("INTERNAL", "INTERNAL") as caught:
        shape_pb2_grpc.ShapeServiceStub(channel).Describe(shape_pb2.ShapeServiceDescribeRequest())
    assert "secret" not in caught.value.details()


def test_a_long_message_keeps_its_status(channel):
    request = phoneme_pb2.RecognizeRequest(model="語" * 20_000)
    with refused("FAILED_PRECONDITION", "MODEL_MISMATCH"):
        phoneme_pb2_grpc.PhonemeServiceStub(channel).Recognize(request)


def test_a_full_service_refuses_calls_and_stays_healthy(start, speech, monkeypatch):
    monkeypatch.setattr(handlers, "MAX_STREAMS", 1)
    server, channel = start("phoneme")
    server.load()
    call, requests = open_stream(channel, speech)
    with refused("RESOURCE_EXHAUSTED", "BUSY"):
        open_stream(channel, speech)
    assert health(channel) == SERVING
    requests.put(None)
    assert list(call)


def test_an_idle_stream_is_closed(start, speech):
    call, requests = open_stream(start("phoneme", idle_seconds=1)[1], speech)
    with refused("DEADLINE_EXCEEDED", "STREAM_IDLE"):
        list(call)
    requests.put(None)


@pytest.mark.parametrize("timeout", [None, 600])
def test_deadline_and_cancellation_reach_the_next_service(start, monkeypatch, timeout):
    arrived, ended = queue.SimpleQueue(), threading.Event()

    def slow(self, request, context):
        context.add_callback(ended.set)
        arrived.put(context.time_remaining())
        ended.wait(60)
        return phoneme_pb2.RecognizeResponse()

    monkeypatch.setattr("ostend_services.phoneme.servicer.Servicer.Recognize", slow)
    _, channel = start("segment", peers={"phoneme": start("phoneme")[0].address})
    request = segment_pb2.SearchRequest(speech=[{"audio": common_pb2.Audio(file=b"x")}])
    call = segment_pb2_grpc.SegmentServiceStub(channel).Search.future(request, timeout=timeout)
    remaining = arrived.get(timeout=60)
    assert remaining > 1e8 if timeout is None else 500 < remaining < 610
    call.cancel()
    assert ended.wait(30)


def test_serve_counts_logs_and_drains(speech):
    with serving("phoneme") as (process, entry), wire.connect(entry["address"]) as channel:
        stub = phoneme_pb2_grpc.PhonemeServiceStub(channel)
        with refused("INVALID_ARGUMENT", "NOT_AUDIO"):
            stub.Recognize(phoneme_pb2.RecognizeRequest(audio={"file": b"private words"}))
        logged = json.loads(process.stderr.readline())
        assert (logged["code"], logged["reason"]) == ("INVALID_ARGUMENT", "NOT_AUDIO")
        assert "private" not in str(logged)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        page = direct.open(f"http://{entry['metrics']}/metrics").read().decode()
        assert (
            'grpc_server_handled_total{grpc_code="InvalidArgument",grpc_method="Recognize",'
            'grpc_service="ostend.v1.PhonemeService",grpc_type="unary"} 1.0'
        ) in page

        call, requests = open_stream(channel, speech)
        process.send_signal(signal.SIGTERM)
        with pytest.raises(grpc.RpcError):
            for _ in range(600):
                health(channel)
                time.sleep(0.05)
        requests.put(None)
        assert wire.seconds(list(call)[-1].received) == pytest.approx(
            len(speech) / audio.RATE, abs=1e-3
        )
        assert process.wait(30) == 0


SIGNALLED_AT_EVERY_STEP = """
import pathlib, signal, sys
from ostend_services.runtime import server, settings

def load(_):
    sys.setprofile(lambda *_: signal.raise_signal(signal.SIGTERM))

server.Server.load = load
server.serve(settings.Settings(pathlib.Path(), ("shape",), listen="127.0.0.1:0", metrics="off"))
sys.setprofile(None)
"""


def test_a_signal_stops_the_server_whichever_lock_it_holds(tmp_path):
    arguments = [sys.executable, "-c", SIGNALLED_AT_EVERY_STEP]
    assert subprocess.run(arguments, cwd=tmp_path, timeout=30).returncode == 0


def test_a_taken_port_is_refused_in_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = ostend("serve", "shape", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert run.status == 1
    assert run.err.startswith("ostend: cannot listen on") and run.err.count("\n") == 1


def test_a_lexicon_without_its_peers_names_the_flag():
    run = ostend("serve", "lexicon", OSTEND_LISTEN="127.0.0.1:0")
    assert run.status == 1 and "--phoneme ADDRESS" in run.err


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000"},
        {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"},
    ],
)
def test_threads_follow_a_containers_quota(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert cpu.cores(tmp_path) == 1
