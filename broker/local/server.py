"""A server that runs as a child of this process, and does not outlive it."""

import ctypes
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from broker.base.errors import FluxbrokerError

START_SECONDS = 120
_SET_PARENT_DEATH_SIGNAL = 1


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


class Server:
    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path,
        is_ready: Callable[[], bool],
        stop_signal: int,
        **options: Any,
    ) -> None:
        self._name, self._command, self._log = name, command, log
        self._is_ready, self._stop_signal, self._options = is_ready, stop_signal, options
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: None
        with self._log.open("ab") as log:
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
                    last_words = self._log.read_text(errors="replace").strip()[-600:]
                    raise FluxbrokerError(f"{self._name} did not start:\n{last_words}")
                time.sleep(0.1)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def stop(self, number: int | None = None) -> None:
        if self._process is not None:
            self._process.send_signal(number or self._stop_signal)
            try:
                self._process.wait(30)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._process = None
