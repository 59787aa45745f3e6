"""Show Postgres that a process is alive while it does slow work inside a transaction.

Postgres ends a transaction that is silent for too long, which frees a frozen worker's locks. A
healthy worker can be silent too: numba compiles each function at its first use, and a model or a
large catalogue may have to be loaded. So a thread speaks for it, and freezes only with the process.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg2
import psycopg2.extensions

BEAT_SECONDS = 1.0
LONGEST_SECONDS = 1_800.0  # work that has hung, in a process that has not, must let go too


class BeatingConnection(psycopg2.extensions.connection):
    """psycopg2 lets threads share a connection, and runs their statements one at a time."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.cursor_factory = _Cursor
        self.copying = threading.Lock()

    @contextmanager
    def beating(self) -> Iterator[None]:
        """Use it within a transaction: a beat after the commit would begin another."""
        done = threading.Event()
        thread = threading.Thread(target=self._beat_until, args=(done,), daemon=True)
        try:
            thread.start()
            yield
        finally:
            done.set()
            if thread.is_alive():
                thread.join()

    def _beat_until(self, done: threading.Event) -> None:
        deadline = time.monotonic() + LONGEST_SECONDS
        while not done.wait(BEAT_SECONDS) and time.monotonic() < deadline:
            # The transaction's next statement meets any error too, and reports it.
            with suppress(psycopg2.Error), self.copying, self.cursor() as cursor:
                cursor.execute("SELECT 1")


class _Cursor(psycopg2.extensions.cursor):
    connection: BeatingConnection

    def copy_expert(self, *arguments: Any, **options: Any) -> None:
        """psycopg2 does not keep other threads out of a COPY, and their statements abort it."""
        with self.connection.copying:
            super().copy_expert(*arguments, **options)
