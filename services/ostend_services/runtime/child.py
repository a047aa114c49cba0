"""The private server of one client: `python -m ostend_services.runtime.child FOLDER HOME MODEL`.

It listens on FOLDER/socket, loads any services that are named after those, and then prints how many
cores it may use. It ends when its standard input does.
"""

import contextlib
import os
import shutil
import sys
from pathlib import Path

from ostend.loading import uncollected
from ostend_services.errors import Refusal


def main(folder: str, home: str, model: str, *load: str) -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # It is read when numpy is first imported.
    with uncollected():
        from ostend_services.runtime import logs
        from ostend_services.runtime.cpu import cores
        from ostend_services.runtime.server import Server
        from ostend_services.runtime.settings import Settings

    logs.configure("warning", for_people=True)
    settings = Settings(
        Path(home),
        listen=f"unix:{folder}/socket",
        phoneme_model=Path(model) if model else None,
        private=True,
    )
    server = Server(settings)
    for name in load:
        with contextlib.suppress(Refusal):  # Each call will say why.
            server.servicer(name)
    with contextlib.suppress(BrokenPipeError):
        print(cores(), flush=True)
    sys.stdin.buffer.read()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # Nobody waits for the calls under way, and every write is a transaction.


if __name__ == "__main__":
    main(*sys.argv[1:])
