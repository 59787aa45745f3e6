"""`classify` on a HATS catalogue, beside `classify` on the same points as ordinary tables."""

import logging
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

from broker.base.errors import FluxbrokerError
from broker.bench import release
from broker.bench.measure import Measure, ratios

log = logging.getLogger(__name__)

PARTITION_OBJECTS = 5_250  # those of Rubin's Data Preview 1 have 5,240 on average
LEAST_PARTITIONS = 4
FRACTION = 20  # a catalogue is compared with this part of it
SAMPLE_SECONDS = 0.5


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float  # of all its processes together


def _partitions(n_objects: int) -> Iterator[release.Partition]:
    """An even number of equal ones, so that two workers can have half each."""
    count = max(2 * round(n_objects / PARTITION_OBJECTS / 2), LEAST_PARTITIONS)
    return release.partitions(n_objects, math.ceil(n_objects / min(count, release.N_PIXELS)))


def catalog_in(folder: Path, n_objects: int) -> Path:
    """It is made unless it is there from an earlier run."""
    if not (home := folder / f"hats-{n_objects}").exists():
        with tempfile.TemporaryDirectory(dir=folder) as name:
            release.write_catalog(_partitions(n_objects), draft := Path(name, home.name))
            draft.rename(home)
    return home


def tables_in(folder: Path, n_objects: int) -> list[str | Path]:
    """The same objects as ordinary tables, as arguments for `classify`."""
    tables, metadata = folder / f"flat-{n_objects}", folder / f"metadata-{n_objects}.parquet"
    if not tables.exists():
        with tempfile.TemporaryDirectory(dir=folder) as name:
            release.write_flat(_partitions(n_objects), draft := Path(name, tables.name), metadata)
            draft.rename(tables)
    return [tables, "--metadata", metadata]


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _classify(*arguments: str | Path) -> Usage:
    command = [sys.executable, "-m", "broker", "classify", *map(str, arguments)]
    started, cpu_before, peak_bytes = time.perf_counter(), _cpu_seconds(), 0
    with tempfile.TemporaryFile("w+") as said, subprocess.Popen(command, stderr=said) as process:
        while process.returncode is None:
            with suppress(psutil.Error):  # one has just ended
                parent = psutil.Process(process.pid)
                family = [parent, *parent.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(one.memory_info().rss for one in family))
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
        if process.returncode:
            said.seek(0)
            raise FluxbrokerError(f"{' '.join(command[3:])} failed:\n{said.read()}")
    usage = Usage(time.perf_counter() - started, _cpu_seconds() - cpu_before, peak_bytes / 1e6)
    log.info("%s: %.1f s, %.1f s of CPU, %.0f MB", " ".join(command[3:]), *usage)
    return usage


def _n_different(plain: Path, catalog: Path) -> int:
    """The objects that either lacks, or for which any column differs."""
    expected = pd.read_parquet(plain).set_index("object_id")
    found = pd.read_parquet(catalog / "dataset").set_index("object_id")[expected.columns]
    expected, found = (one.astype(object) for one in expected.align(found))
    is_same = (expected == found) | (expected.isna() & found.isna())
    return int((~is_same.all(axis="columns")).sum())


def compare(repeats: int, n_objects: int, folder: Path | None) -> Iterator[Measure]:
    """Each command also runs on a part of the objects, so that its start cancels out."""
    with tempfile.TemporaryDirectory(prefix="fluxbroker-") as name:
        scratch, sizes = Path(name), (n_objects // FRACTION, n_objects)
        catalogs = [[catalog_in(folder or scratch, n)] for n in sizes]
        tables = [tables_in(folder or scratch, n) for n in sizes]
        _compile(scratch)

        def rate(inputs: Sequence[Sequence[str | Path]], output: str, workers: int) -> float:
            part, whole = (
                _classify(*own, "-o", scratch / f"{n}-{output}", f"--workers={workers}").seconds
                for n, own in zip(sizes, inputs, strict=True)
            )
            return (sizes[1] - sizes[0]) / (whole - part)

        plain, one, two = [], [], []
        for repeat in range(repeats):
            plain.append(rate(tables, "plain.parquet", 1))
            one.append(rate(catalogs, f"one-{repeat}", 1))
            two.append(rate(catalogs, f"two-{repeat}", 2))
        outputs = (scratch / f"{n_objects}-{output}" for output in ("plain.parquet", "two-0"))
        different = _n_different(*outputs)
    yield Measure(f"{n_objects:,} objects: plain `classify`, one worker", plain, "a second")
    yield Measure("… one Dask worker, of that", ratios(one, plain), "×", at_least=0.85)
    yield Measure("… two Dask workers, of one", ratios(two, one), "×", at_least=1.7)
    yield Measure("Answers that differ from plain's", [different], "objects", at_most=0)


def cost(n_objects: int, folder: Path | None) -> Iterator[Measure]:
    """What does not depend on having the machine to itself."""
    with tempfile.TemporaryDirectory(prefix="fluxbroker-") as name:
        scratch, n_few = Path(name), n_objects // FRACTION
        few, catalog = (catalog_in(folder or scratch, n) for n in (n_few, n_objects))
        _compile(scratch)
        part = _classify(few, "-o", scratch / "part", "--workers=2")
        whole = _classify(catalog, "-o", scratch / "whole", "--workers=2")
        input_bytes, output_bytes = (
            sum(path.stat().st_size for path in one.rglob("Npix=*"))
            for one in (catalog, scratch / "whole")
        )
    minutes, growth = whole.cpu_seconds / 60, whole.peak_mb / part.peak_mb
    yield Measure(f"{n_objects:,} objects on two Dask workers: CPU time", [minutes], "minutes")
    yield Measure("… peak memory of all processes", [whole.peak_mb], "MB")
    yield Measure(f"… against that for {n_few:,} objects", [growth], "×", at_most=1.2)
    yield Measure("… input for each object", [input_bytes / n_objects], "bytes")
    yield Measure("… output for each object", [output_bytes / n_objects], "bytes")


def _compile(scratch: Path) -> None:
    """The first run after an install compiles the fit."""
    _classify(*tables_in(scratch, 200), "-o", scratch / "first.parquet", "--workers=1")
