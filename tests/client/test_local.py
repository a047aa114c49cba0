"""The private server of a client that was given none."""

import stat
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ostend import Client
from ostend.local import LocalServer
from support import DOG_SENTENCE, FISH_SENTENCE


def folder_of(address):
    return Path(address.removeprefix("unix:")).parent


def test_the_socket_is_private_and_goes_with_the_client():
    server = LocalServer()
    with Client(server):
        assert stat.S_IMODE(folder_of(server.address).stat().st_mode) == 0o700
    assert not folder_of(server.address).exists()


def test_the_server_ends_when_its_parent_is_killed():
    code = "from ostend.local import *\ns = LocalServer()\n"
    code += "s.wait_until_ready()\nprint(s.address)\ninput()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", code], text=True, **pipes) as parent:
        folder = folder_of(parent.stdout.readline().strip())
        assert (folder / "socket").exists()
        parent.kill()
    for _ in range(600):
        time.sleep(0.05 * folder.exists())
    assert not folder.exists()


def test_two_at_once_share_the_data(tmp_path):
    def teach(word, recording):
        with Client(home=tmp_path) as client:
            client.lexicon().teach([(word, recording)])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(teach, "ab", [DOG_SENTENCE, FISH_SENTENCE]))
    with Client(home=tmp_path) as client:
        assert sorted(word.word for word in client.lexicon().words()) == ["a", "b"]


def test_a_client_from_before_a_fork_says_so_and_the_parent_goes_on():
    code = """
import os, ostend
client = ostend.Client()
client.lexicons()
if os.fork() == 0:
    try:
        client.lexicons()
    except ostend.OstendError as error:
        print(error.reason, flush=True)
    client.close()
    os._exit(0)
os.wait()
print(type(client.lexicons()).__name__)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=100)
    assert done.stdout.split() == ["FORKED", "list"]


@pytest.mark.parametrize("name", ["a,b", "c#d?e%41 é", "x" * 100])
def test_any_temporary_folder_will_do(name, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        (folder := Path(short, name)).mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(folder))
        with Client(home=tmp_path) as client:
            assert client.lexicons() == []
