"""What the terminal shows. Progress is logged to standard error, so that standard output holds only results."""

import logging
import sys


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        return prefix + super().format(record)


def to_terminal() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Plain())
    logger = logging.getLogger("langrec_spark")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
