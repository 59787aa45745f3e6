"""A server that runs as a child of this process, and does not outlive it."""

import ctypes
import fcntl
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from broker.base.errors import FluxbrokerError

START_SECONDS = 120
_SET_PARENT_DEATH_SIGNAL = 1


class AddressTaken(FluxbrokerError):
    def __init__(self, name: str, address: str | Path) -> None:
        super().__init__(f"Another program has taken {name}'s address {address}")


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


class Server:
    """`claim_address` runs before each start, and raises `AddressTaken` if it cannot be had."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path,
        is_ready: Callable[[], bool],
        stop_signal: int,
        claim_address: Callable[[], None] = lambda: None,
        **options: Any,
    ) -> None:
        self.name, self.log = name, log
        self._command, self._claim_address = command, claim_address
        self._is_ready, self._stop_signal, self._options = is_ready, stop_signal, options
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: None
        with self.log.open("ab") as log:
            self._wait_for_the_last(log)
            self._claim_address()
            self._process = process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for us, who stop things in order
                preexec_fn=lambda: prctl(_SET_PARENT_DEATH_SIGNAL, int(self._stop_signal)),
                **self._options,
            )
        deadline = time.monotonic() + START_SECONDS
        try:
            while not self._is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    last_words = self.log.read_text(errors="replace").strip()[-600:]
                    raise FluxbrokerError(f"{self.name} did not start:\n{last_words}")
                time.sleep(0.1)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def _wait_for_the_last(self, log: IO[bytes]) -> None:
        """The last server on this data may still be ending, as when its command was killed.

        A server's processes inherit the open log, and so hold its lock until they have all gone.
        """
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                return fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise FluxbrokerError(
                        f"an earlier {self.name} is still running in {self.log.parent}: stop it"
                    ) from None
                time.sleep(0.1)

    def has_died(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def stop(self, number: int | None = None) -> None:
        if self._process is not None:
            self._process.send_signal(number or self._stop_signal)
            try:
                self._process.wait(30)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._process = None
