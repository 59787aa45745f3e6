"""Several workers of one group on one machine, each in a process of its own."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from broker.base import logs
from broker.base.errors import FluxbrokerError
from broker.base.signals import ending_quietly, holding_ctrl_c, stopping_on_signals
from broker.service.settings import Settings
from broker.stream.consume import consume_stream

log = logging.getLogger(__name__)

RESTART_SECONDS = 2.0


def _work(settings: Settings, until_idle: bool) -> None:
    settings.hide_secrets()
    logs.configure(as_json=settings.log_json)
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    try:
        with ending_quietly():
            consume_stream(settings, until_idle=until_idle)
    except FluxbrokerError as error:
        log.error("%s", error)
        sys.exit(1)


def _stop_when_orphaned() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def supervise(settings: Settings, count: int, *, until_idle: bool = False) -> None:
    """A worker that is killed is replaced. One that gives up stops them all."""
    context, stop = multiprocessing.get_context("spawn"), threading.Event()

    def start(index: int) -> BaseProcess:
        port = settings.metrics_port and settings.metrics_port + index
        own = settings.model_copy(update={"metrics_port": port})
        process = context.Process(target=_work, args=(own, until_idle))
        with holding_ctrl_c():  # the supervisor passes it on, as SIGTERM
            process.start()
        return process

    with stopping_on_signals(stop.set):
        running = {index: start(index) for index in range(count)}
        try:
            while running and not stop.is_set():
                wait([process.sentinel for process in running.values()], timeout=0.2)
                for index, process in list(running.items()):
                    if process.exitcode == 0:
                        del running[index]
                    elif process.exitcode and process.exitcode > 0:
                        raise FluxbrokerError(f"worker {index} failed, for the reason logged above")
                    elif process.exitcode and not stop.is_set():
                        log.warning(
                            "Worker %d died of signal %d: restarting", index, -process.exitcode
                        )
                        time.sleep(RESTART_SECONDS)
                        running[index] = start(index)
        finally:
            for process in running.values():
                process.terminate()
            for process in running.values():
                process.join()
