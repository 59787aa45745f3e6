"""Whole commands, timed as processes: start-up, cores, and ten times the input."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from broker.base.errors import FluxbrokerError
from broker.bench.measure import Measure, ratios
from broker.local.kafka import Kafka
from broker.local.services import scratch_folder
from broker.training.data.download import plasticc_sample

COPIES = 10
FIRST_SEASON = "2022-10-01"  # all is sorted, but the whole tenfold stream would be 10 GB


def _timed(*arguments: str | Path) -> tuple[float, float]:
    """Seconds, and the peak memory in MB of its largest process."""
    command, started = [sys.executable, "-m", "broker", *arguments], time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise FluxbrokerError(f"fluxbroker {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - started, usage.ru_maxrss * (
        1024 if sys.platform == "linux" else 1
    ) / 1e6


def _copies(source: Path, target: Path) -> Path:
    """The table ten times over, each time under other ids."""
    with target.open("w") as out:
        for copy in range(COPIES):
            with source.open() as lines:
                header = next(lines)
                out.write("" if copy else header)
                out.writelines(f"{copy + 1}0{line}" for line in lines)
    return target


def run(repeats: int) -> Iterator[Measure]:
    lightcurves, _ = plasticc_sample()
    with scratch_folder() as folder:
        one, out = folder / "one.csv", ("--output", folder / "out.csv")
        with lightcurves.open() as lines:
            one.write_text("".join(next(lines) for _ in range(353)))
        _timed("classify", one, *out)  # compiles, if need be
        yield Measure("`fluxbroker --help`", [_timed("--help")[0] for _ in range(repeats)], "s")
        yield Measure(
            "`classify`, one object",
            [_timed("classify", one, *out)[0] for _ in range(repeats)],
            "s",
            at_most=2,
        )
        pairs = [
            [_timed("classify", lightcurves, *out, f"--workers={n}") for n in (1, 2)]
            for _ in range(repeats)
        ]
        single, double = ([pair[i][0] for pair in pairs] for i in (0, 1))
        yield Measure("`classify`, PLAsTiCC's training set, two cores", double, "s")
        yield Measure("… faster than on one core by", ratios(single, double), "×", at_least=1.7)

        large = _copies(lightcurves, folder / "large.csv")
        yield from _scaling(
            "classify", pairs[-1][1], _timed("classify", large, *out, "--workers=2")
        )
        with Kafka(folder / "kafka", properties={"compression.type": "lz4"}) as kafka:
            runs = [
                _timed("replay", table, "--kafka", kafka.address, "--until", FIRST_SEASON)
                for table in (lightcurves, large)
            ]
        yield from _scaling("replay", *runs)


def _scaling(
    name: str, small: tuple[float, float], large: tuple[float, float]
) -> Iterator[Measure]:
    yield Measure(
        f"`{name}` on ten times the training set: time", [large[0] / small[0]], "×", at_most=12
    )
    yield Measure("… peak memory", [large[1] / small[1]], "×", at_most=1.5)
