"""The private server of one client: `python -m ostend_services.runtime.child FOLDER HOME`.

It listens on FOLDER/socket, prints a line once it does, and ends when its standard input does.
"""

import os
import shutil
import sys
from pathlib import Path

from ostend.loading import uncollected


def main(folder: str, home: str) -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # It is read when numpy is first imported.
    with uncollected():
        from ostend_services.runtime import logs
        from ostend_services.runtime.server import Server
        from ostend_services.runtime.settings import Settings

    logs.configure("warning", for_people=True)
    model = os.environ.get("OSTEND_PHONEME_MODEL")
    settings = Settings(
        Path(home),
        listen=f"unix:{folder}/socket",
        phoneme_model=Path(model) if model else None,
        private=True,
    )
    server = Server(settings)
    print(server.address, flush=True)
    sys.stdin.buffer.read()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # Nobody waits for the calls under way, and every write is a transaction.


if __name__ == "__main__":
    main(*sys.argv[1:])
