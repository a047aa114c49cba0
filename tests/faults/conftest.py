import multiprocessing
import socket

import pytest

from ostend_services.runtime.server import serve

_FORKED = multiprocessing.get_context("forkserver")
_FORKED.set_forkserver_preload(
    ["ostend_services.runtime.server", "ostend_services.lexicon.servicer", "psycopg"]
)


@pytest.fixture
def spawn():
    """Starts a server as a process of its own, quickly, as its modules are already loaded."""
    processes = []

    def spawn(settings):
        processes.append(_FORKED.Process(target=serve, args=[settings]))
        processes[-1].start()
        return processes[-1]

    yield spawn
    for process in processes:
        process.kill()
        process.join()


@pytest.fixture
def free_address():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return f"127.0.0.1:{probe.getsockname()[1]}"

    return find


@pytest.fixture
def peers(address):
    return dict.fromkeys(("phoneme", "segment", "shape"), address)
