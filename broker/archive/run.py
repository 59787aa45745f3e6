"""Classify a HATS catalogue into another, with a Dask task for each partition."""

import logging
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from distributed import Client, KilledWorker, as_completed

from broker.archive.cluster import client_of, local_client
from broker.archive.job import Job, Options
from broker.archive.layout import layout_of
from broker.archive.output import Output, record_of
from broker.archive.source import Archive, Partition
from broker.archive.tally import Tally
from broker.archive.task import classify_partition
from broker.base.errors import FluxbrokerError

log = logging.getLogger(__name__)


class Summary(NamedTuple):
    statuses: Counter[str]  # of the whole catalogue
    tally: Tally  # of the partitions that this run has read
    facts: tuple[str, ...]  # the columns that gave context


def classify_folder(
    folder: Path,
    target: Path,
    options: Options,
    *,
    workers: int,
    scheduler: str | None,
    on_progress: Callable[[int, int], None],
) -> Summary:
    """Leaves out the partitions that `target` already has. Progress is in partitions."""
    if not target.parent.is_dir() or target.is_file() or target.suffix.lower() == ".csv":
        raise FluxbrokerError(
            f"cannot write {target}: the answers for a HATS catalogue are another such catalogue, "
            "so give a new folder in one that exists"
        )
    if target.resolve().is_relative_to(folder.resolve()):
        raise FluxbrokerError(f"{target} is within the input: choose another folder for the output")
    source = Archive.open(folder)
    layout = layout_of(
        source.schema, source.ra, source.dec, options.flux_unit, str(folder), source.name
    )
    job = Job.of(layout, options)
    output = Output(target.resolve(), record_of(source, job))
    output.claim()
    tally = Tally()
    if waiting := [partition for partition in source.partitions if not output.has(partition)]:
        connecting = client_of(scheduler) if scheduler else local_client(min(workers, len(waiting)))
        with connecting as client:
            tally = _classify_all(client, source, waiting, job, output, on_progress)
    facts = tuple(field.stored_as for field in layout.facts if field.name not in ("ra", "dec"))
    return Summary(output.finish(source), tally, facts)


def _classify_all(
    client: Client,
    source: Archive,
    waiting: list[Partition],
    job: Job,
    output: Output,
    on_progress: Callable[[int, int], None],
) -> Tally:
    """A partition that fails doesn't stop the others. Dask repeats those of a worker that dies."""
    names = [name for name in (source.index, *job.layout.kept) if name]
    kept = pa.schema((name, source.schema.field(name).type) for name in names)
    running = {
        # The largest go first, so that no worker is left alone with one at the end.
        client.submit(
            classify_partition, partition, job, kept, output, priority=partition.n_bytes, pure=False
        ): partition
        for partition in waiting
    }
    tally, total = Tally(), len(source.partitions)
    n_done = total - len(waiting)
    on_progress(n_done, total)
    for future in as_completed(running, loop=client.loop):
        partition = running.pop(future)
        if future.cancelled():
            raise _unfinished(
                "the Dask scheduler has gone, or has cancelled the run", n_done, total
            )
        if error := future.exception():
            log.error("Could not classify %s: %s", partition.files[0], _in_words(error))
            continue
        own = future.result()
        tally.add(own.reports.values(), own.n_dropped)
        n_done += 1
        on_progress(n_done, total)
    if n_done < total:
        raise _unfinished("some partitions failed, for the reasons above", n_done, total)
    return tally


def _in_words(error: BaseException) -> str:
    if isinstance(error, KilledWorker):
        return "several workers died while they had it, perhaps for lack of memory"
    return str(error) if isinstance(error, FluxbrokerError) else f"{type(error).__name__}: {error}"


def _unfinished(why: str, n_done: int, total: int) -> FluxbrokerError:
    return FluxbrokerError(
        f"{why}. {n_done:,} of {total:,} partitions are finished, "
        "and the same command goes on from there"
    )
