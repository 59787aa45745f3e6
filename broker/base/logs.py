"""Logs, as text or JSON, with every known secret masked."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

_secrets: set[str] = set()


def keep_secret(secret: str) -> None:
    if secret:
        _secrets.add(secret)


def mask(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = mask(super().format(record))
        if not self._as_json:
            return f"{time} {record.levelname} {message}"
        fields = {
            "time": time,
            "level": record.levelname,
            "pid": record.process,
            "message": message,
        }
        return json.dumps(fields)


def configure(*, as_json: bool = False, level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("broker").setLevel(level)


@contextmanager
def without_stderr() -> Iterator[None]:
    """For native libraries that write there directly."""
    sys.stderr.flush()
    saved, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(sink)
