"""Share work among forked processes, which inherit the loaded models and compiled code."""

import itertools
import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, TypeVar

A = TypeVar("A")
B = TypeVar("B")

_function: list[Callable[[Any], Any]] = []  # in a worker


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
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, context, _function.append, (function,)) as pool:
        running: deque[Future[B]] = deque()
        for item in items:
            running.append(pool.submit(_call, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)
