"""Files that hold a user's recordings."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ostend.errors import OstendError


def write(path: str | os.PathLike[str], pieces: Iterable[bytes]) -> None:
    """Whole or not at all, and readable by its owner alone."""
    target = Path(os.path.realpath(path))
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe is not to be replaced.
            with open(path, "wb") as file:
                return file.writelines(pieces)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ostend-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise OstendError("CANNOT_WRITE", f"{os.fspath(path)}: {error.strerror}") from None
