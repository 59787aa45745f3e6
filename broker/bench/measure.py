"""Timings, their spread, and their table."""

import os
import platform
import re
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from broker.base import markdown


@dataclass(frozen=True)
class Measure:
    name: str
    values: Sequence[float]  # one for each repeat
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def median(self) -> float:
        return float(statistics.median(self.values))  # NumPy's own would make `met` no JSON

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return self.median >= self.at_least
        return None if self.at_most is None else self.median <= self.at_most


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(measures: Sequence[Measure], *, with_targets: bool = True) -> str:
    rows = [["Measure", "Median", "Range", "Target", ""]]
    for m in measures:
        unit = m.unit if m.unit in "×%" else f" {m.unit}"
        spread = f"{_figure(min(m.values))}–{_figure(max(m.values))}" if len(m.values) > 1 else ""
        limits = (("≥", m.at_least), ("≤", m.at_most))
        target = "".join(f"{sign} {_figure(x)}{unit}" for sign, x in limits if x is not None)
        verdict = {True: "met", False: "missed", None: ""}[m.met]
        rows.append([m.name, _figure(m.median) + unit, spread, target, verdict])
    header, *body = rows if with_targets else [row[:3] for row in rows]
    return markdown.table(header, body)


def ratios(top: Sequence[float], bottom: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(top, bottom, strict=True)]


def seconds_per_call(work: Callable[[], object], at_least: float = 0.2) -> float:
    calls, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < at_least:
        work()
        calls += 1
    return elapsed / calls


def in_turn(works: Sequence[Callable[[], object]], repeats: int) -> list[tuple[float, ...]]:
    """Each one's seconds per call, once it is warm. They take turns, so any drift meets all."""
    for work in works:
        work()
    return list(zip(*(list(map(seconds_per_call, works)) for _ in range(repeats)), strict=True))


def memory_mb(field: str, pid: int | str = "self") -> float:
    """VmRSS for now, VmHWM for the peak, or RssAnon without mapped files. NaN without /proc."""
    status = Path(f"/proc/{pid}/status")
    found = re.search(rf"{field}:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else float("nan")


@contextmanager
def processor_log() -> Iterator[Callable[[float, float], float]]:
    """Gives a function of two Unix times: the cores that were busy between them, or NaN."""
    stat, stop = Path("/proc/stat"), threading.Event()
    times: list[float] = []
    busy_seconds: list[float] = []

    def sample() -> None:
        while stat.exists() and not stop.wait(0.1):
            user, nice, system, _, _, hard, soft = map(int, stat.read_text().split()[1:8])
            times.append(time.time())
            busy_seconds.append((user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK"))

    def busy_cores(start: float, end: float) -> float:
        first, last = np.interp([start, end], times, busy_seconds) if times else (np.nan, np.nan)
        return float((last - first) / max(end - start, 1e-3))

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield busy_cores
    finally:
        stop.set()
        sampler.join()


def machine() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cpu = found[1] if found else platform.machine()
    return (
        f"{os.cpu_count()} cores of {cpu}, {platform.system()}, Python {platform.python_version()}"
    )
