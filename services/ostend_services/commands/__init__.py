"""The commands that the services add to `ostend`. Each imports its work only when it runs."""

import contextlib
from collections.abc import Iterator

from ostend import OstendError
from ostend_services.errors import Refusal


@contextlib.contextmanager
def in_one_line() -> Iterator[None]:
    """Hand a refusal to the command line as an error of the kind that it prints."""
    try:
        yield
    except Refusal as error:
        raise OstendError(error.reason, error.message) from error


@contextlib.contextmanager
def needing_torch() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"this needs {error.name}; in Ostend's folder, run: pip install '.[train]'"
        raise OstendError("NOT_INSTALLED", message) from error
