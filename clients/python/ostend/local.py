"""The services as a private child process, for a client that was given no server."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

from ostend.errors import ServerError


def default_home() -> Path:
    """Where lexicons are kept."""
    return Path(os.environ.get("OSTEND_HOME") or "~/.ostend").expanduser()


class LocalServer:
    """Starts at once. It ends when closed or, as it watches its standard input, with its parent."""

    def __init__(self, home: Path | None = None) -> None:
        if importlib.util.find_spec("ostend_services") is None:
            message = "only the client is installed; give a server with --server or OSTEND_SERVER"
            raise ServerError("NO_SERVER", message)
        # A socket's path has room for about 100 bytes, which a user's TMPDIR may leave too few of.
        short = len(os.fsencode(tempfile.gettempdir())) < 70
        folder = tempfile.mkdtemp(prefix="ostend-", dir=None if short else "/tmp")
        self.address = f"unix:{folder}/socket"
        arguments = [folder, str((home or default_home()).absolute())]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ostend_services.runtime.child", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent, which may want to finish a stream.
        )
        self.close = weakref.finalize(self, _stop, self._process, folder, os.getpid())

    def wait_until_ready(self) -> None:
        assert self._process.stdout is not None
        if not self._process.stdout.readline():
            raise ServerError("NO_SERVER", "the local services could not start")


def _stop(process: "subprocess.Popen[bytes]", folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked copy must leave its parent's server alone.
        process.terminate()
        process.communicate()
        shutil.rmtree(folder, ignore_errors=True)
