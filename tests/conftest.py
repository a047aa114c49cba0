import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import tempfile
from pathlib import Path

import hypothesis
import numpy as np
import pytest

import ostend
import postgres
from ostend import wire
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings
from support import DOG_SENTENCE, LESSON, RATE, samples_of

hypothesis.settings.register_profile(
    "quick", derandomize=True, max_examples=30, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")

_DATA = os.environ.get("OSTEND_DATA")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """No test can reach the user's own lexicons or servers."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("OSTEND_")]:
            patch.delenv(name)
        patch.setenv("OSTEND_HOME", str(folder))
        yield folder


@pytest.fixture(scope="session")
def data():
    if not _DATA:
        pytest.skip("set OSTEND_DATA to the evaluation data")
    return Path(_DATA).resolve(strict=True)


@pytest.fixture(scope="session")
def postgresql():
    if not postgres.PROGRAM:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = postgres.Postgres(folder)
        yield server
        server.control("stop", "--mode=immediate")


@pytest.fixture(scope="session")
def address(home):
    server = Server(Settings(home, listen="127.0.0.1:0"))
    server.load()
    yield server.address
    server.drain(0)


@pytest.fixture(scope="session")
def channel(address):
    with wire.connect(address) as channel:
        yield channel


@pytest.fixture(scope="session")
def client(address):
    with ostend.Client(address) as client:
        yield client


@pytest.fixture(scope="session")
def speech():
    return samples_of(DOG_SENTENCE)


@pytest.fixture(scope="session")
def events():
    return ostend.read_events(LESSON / "events.csv")


@pytest.fixture(scope="session")
def toys(client, events):
    """A lexicon that has learned the demo's lesson. Tests must leave it as it is."""
    lexicon = client.lexicon("toys")
    lexicon.learn(events)
    return lexicon


@pytest.fixture(scope="session")
def name_of(toys):
    return {Path(word.images[0]).parts[-3]: word.word for word in toys.words()}


@pytest.fixture(scope="session")
def sayings(toys, name_of, events):
    """Each toy's name, cut from the lesson's sentences, with a second of silence on either side."""
    found = {name: [] for name in name_of.values()}
    for event, heard in zip(events, toys.listen_each(e.audio for e in events), strict=True):
        for word in heard:
            cut = samples_of(event.audio)[round(word.start * RATE) : round(word.end * RATE)]
            found[word.word].append(ostend.Pcm(np.pad(cut, RATE), RATE))
    return {toy: found[name] for toy, name in name_of.items()}


@pytest.fixture
def fresh(client, request):
    """A lexicon that does not exist yet."""
    return client.lexicon(request.node.name[-100:])


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    url = (
        request.getfixturevalue("postgresql").new_database() if request.param != "sqlite" else None
    )
    return Settings(tmp_path / "100% home", listen="127.0.0.1:0", database=url)
