"""Stop in good order, and without a traceback, on SIGTERM and Ctrl-C."""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NamedTuple, NoReturn

INTERRUPTED = 128 + signal.SIGINT  # the exit status, as shells give it
REPEAT_SECONDS = 0.02


class _Stop(NamedTuple):
    """What a signal's handler raised to end the program."""

    number: int
    error: BaseException


_stops: list[_Stop] = []


def _handler(stop: Callable[[], None]) -> Callable[[int, FrameType | None], None]:
    def handle(number: int, _: FrameType | None) -> None:
        try:
            stop()
        except (KeyboardInterrupt, SystemExit) as error:
            _stops.append(_Stop(number, error))
            raise

    return handle


@contextmanager
def stopping_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    numbers = signal.SIGTERM, signal.SIGINT
    before = [signal.signal(number, _handler(stop)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def _on_ctrl_c(stop: Callable[[], None]) -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as for a script's background job
        signal.signal(signal.SIGINT, _handler(stop))


def exit_at_once_on_ctrl_c() -> None:
    """For a program's start and end, when there is nothing to put in order."""
    _on_ctrl_c(lambda: os._exit(INTERRUPTED))


def _interrupt() -> NoReturn:
    raise KeyboardInterrupt


def _repeat_if_lost(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised in a finaliser, or in a callback such as the compiler's."""
    if not _stops:
        sys.__unraisablehook__(lost)
    elif lost.exc_value is _stops[-1].error:
        main = threading.main_thread().ident
        timer = threading.Timer(REPEAT_SECONDS, signal.pthread_kill, (main, _stops[-1].number))
        timer.daemon = True
        timer.start()


@contextmanager
def ending_quietly() -> Iterator[None]:
    """Around a whole program. Ctrl-C unwinds it, whatever error a library turns that into."""
    sys.unraisablehook = _repeat_if_lost
    try:
        try:
            _on_ctrl_c(_interrupt)
            yield
        finally:
            exit_at_once_on_ctrl_c()
    except BaseException as error:
        is_success = isinstance(error, SystemExit) and not error.code
        if not _stops or is_success:
            raise
        for stop in _stops:  # so that open generators tidy up now, while their modules still exist
            traceback.clear_frames(stop.error.__traceback__)
        gc.collect()
        sys.exit(INTERRUPTED if isinstance(_stops[-1].error, KeyboardInterrupt) else 0)


@contextmanager
def holding_ctrl_c() -> Iterator[None]:
    """Ctrl-C waits until the end of this. A process that is started within it never gets one.

    A terminal sends Ctrl-C to every process of a command, and only the first should act on it.
    """
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # and the children inherit that
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # a process would start it, and that unblocks the signal
    held: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    # The mask is for the children. Another thread may take the signal, so the handler waits too.
    handler = signal.signal(signal.SIGINT, lambda n, _: held.append(n)) if is_main else None
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if handler is not None:
            signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)
