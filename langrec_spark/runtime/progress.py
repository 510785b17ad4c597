"""What the terminal shows. Progress is logged to standard error, so that standard output holds only results."""

import json
import logging
import sys
from datetime import datetime, timezone

from langrec_spark.runtime.redaction import redacted, redacted_text

_LOGGER = logging.getLogger("langrec_spark")


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        return prefix + redacted_text(super().format(record))


class _Json(logging.Formatter):
    """One object per line. What a call passes as `extra={"facts": {...}}` becomes fields."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, timezone.utc).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "message": super().format(record).strip()}
        return json.dumps(redacted({**getattr(record, "facts", {}), **line}), default=str)


def to_terminal() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Text())
    _LOGGER.handlers, _LOGGER.propagate = [handler], False
    _LOGGER.setLevel(logging.INFO)


def use_format(name: str) -> None:
    """Switch our own handler; one that the calling program set up is left alone."""
    for handler in _LOGGER.handlers:
        if isinstance(handler.formatter, _Text | _Json):
            handler.setFormatter(_Json() if name == "json" else _Text())


def first_line(error: BaseException) -> str:
    """The cause in one line: errors from the JVM carry pages of stack."""
    text = str(getattr(error, "java_exception", None) or error).strip()
    return text.splitlines()[0][:500] if text else type(error).__name__
