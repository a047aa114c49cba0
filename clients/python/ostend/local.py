"""The services as a private child process, for a client that was given no server."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

from ostend.errors import ServerError

# A socket's path has room for about 100 bytes, and gRPC reads it as a list of URIs.
_FIT_FOR_SOCKETS = re.compile(r"[\w/.-]{,69}", re.ASCII)


def default_home() -> Path:
    """Where lexicons are kept."""
    return Path(os.environ.get("OSTEND_HOME") or "~/.ostend").expanduser()


class LocalServer:
    """Starts at once. It ends when closed or, as it watches its standard input, with its parent."""

    def __init__(
        self, home: Path | None = None, load: Sequence[str] = (), model: str | None = None
    ) -> None:
        """It is ready once it has the services in `load`. Others load on their first call."""
        if importlib.util.find_spec("ostend_services") is None:
            message = "only the client is installed; give a server with --server or OSTEND_SERVER"
            raise ServerError("NO_SERVER", message)
        fit = _FIT_FOR_SOCKETS.fullmatch(tempfile.gettempdir())
        folder = tempfile.mkdtemp(prefix="ostend-", dir=None if fit else "/tmp")
        self.address = f"unix:{folder}/socket"
        model = os.environ.get("OSTEND_PHONEME_MODEL") if model is None else model
        self._home = (home or default_home()).absolute()
        self._model = os.path.abspath(model) if model else ""
        self._cores = 1
        self._family: weakref.WeakSet[LocalServer] = weakref.WeakSet()
        arguments = [folder, str(self._home), self._model, *load]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ostend_services.runtime.child", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent, which may want to finish a stream.
        )
        self._stop = weakref.finalize(self, _stop, self._process, folder, os.getpid())

    def close(self) -> None:
        for server in (*self._family, self):
            server._stop()

    def wait_until_ready(self) -> None:
        assert self._process.stdout is not None
        try:
            self._cores = int(self._process.stdout.readline())
        except ValueError:  # It has ended, or has been closed.
            raise ServerError("NO_SERVER", "the local services could not start") from None

    def replicas(self, most: int, load: Sequence[str]) -> list["LocalServer"]:
        """Others with the same data and model, one for each further core. They end with this."""
        count = min(most, self._cores - 1) if self._stop.alive else 0
        made = [LocalServer(self._home, load, self._model) for _ in range(count)]
        self._family.update(made)
        return made


def _stop(process: "subprocess.Popen[bytes]", folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked copy must leave its parent's server alone.
        with process:
            process.terminate()
        shutil.rmtree(folder, ignore_errors=True)
