"""Logs as one JSON object a line, on standard error. They never hold a caller's data."""

import json
import logging
import sys
from datetime import UTC, datetime

_logger = logging.getLogger("ostend")
_for_people = False


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure(level: str, for_people: bool = False) -> None:
    """A command's private server is `for_people`, wherever its standard error leads."""
    global _for_people
    _for_people = for_people
    handler = logging.StreamHandler()
    handler.setFormatter(_Json())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    _logger.setLevel(level.upper())


def info(event: str, **fields: object) -> None:
    _logger.info(event, extra={"fields": fields})


def exception(event: str, **fields: object) -> None:
    _logger.exception(event, extra={"fields": fields})


def tell(text: str) -> None:
    """A plain line, unless a program may be reading the log."""
    if (terminal := sys.stderr.isatty()) or _for_people:
        print("\r\x1b[K" * terminal + text, file=sys.stderr)  # That clears a progress bar.
