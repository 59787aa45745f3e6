"""Share work among processes. Forked ones inherit the loaded models and compiled code."""

import itertools
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, TypeVar

from broker.base.signals import holding_ctrl_c

A = TypeVar("A")
B = TypeVar("B")

_function: list[Callable[[Any], Any]] = []  # in a worker


class Pool(ProcessPoolExecutor):
    """Its processes leave Ctrl-C to their parent, and do not outlive it."""

    def __init__(
        self, workers: int, method: str, prepare: Callable[[], object] | None = None
    ) -> None:
        super().__init__(workers, multiprocessing.get_context(method), _start, (prepare,))

    def submit(self, function: Callable[..., B], /, *args: Any, **options: Any) -> Future[B]:
        with holding_ctrl_c():  # this is where the processes start
            return super().submit(function, *args, **options)

    def __exit__(self, *_: object) -> None:
        with holding_ctrl_c():  # a shutdown that is cut short makes Python hang as it exits
            self.shutdown(cancel_futures=True)


def _start(prepare: Callable[[], object] | None) -> None:
    threading.Thread(target=_exit_when_orphaned, daemon=True).start()
    if prepare:
        prepare()


def _exit_when_orphaned() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _function[-1](item)


def ordered_map(function: Callable[[A], B], items: Iterable[A], workers: int) -> Iterator[B]:
    """Like `map`, and reads no further ahead than keeps the workers busy."""
    rest = iter(items)
    start = list(itertools.islice(rest, 3 if workers > 1 else 0))
    items = itertools.chain(start, rest)
    if len(start) < 3 or sys.platform != "linux":  # not worth it, or not safe to fork
        yield from map(function, items)
        return
    with Pool(workers, "fork", lambda: _function.append(function)) as pool:
        running: deque[Future[B]] = deque()
        for item in items:
            running.append(pool.submit(_call, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def in_groups(items: Iterable[A], size: int) -> Iterator[list[A]]:
    rest = iter(items)
    while group := list(itertools.islice(rest, size)):
        yield group
