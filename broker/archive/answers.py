"""The answers for a partition's objects, from the same functions as `classify` uses."""

import re
import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import pandas as pd
import pyarrow as pa

from broker.archive.job import Job, classifier_for
from broker.archive.points import chunks_of, metadata_of, points_of
from broker.archive.tally import Tally
from broker.base.errors import FluxbrokerError
from broker.base.parallel import in_groups
from broker.classifier.offline import (
    CHUNK_OBJECTS,
    Asked,
    answer_rows,
    in_column_order,
    questions_in,
)
from broker.classifier.questions import Question
from broker.context.sky import NO_CATALOGS
from broker.photometry.curve import NO_POINTS, LightCurve
from broker.tables.containers import IN_MEMORY
from broker.tables.grouping import CurveReader
from broker.tables.metadata import read_contexts

FAILED = "failed"  # the status of an object that could not be read or answered
# If a partition starts with so many failures, the fault is the catalogue's and not the objects'.
MOST_FAILURES_AT_START = 100

# Dask may run several partitions in the threads of one process, and a network serves one at a time.
_one_at_a_time = threading.RLock()
_TYPES = {"f": pa.float64(), "i": pa.int64()}


@lru_cache(maxsize=4)
def answer_schema(job: Job) -> pa.Schema:
    """The columns of `classify`, with the same types whatever the objects."""
    with _one_at_a_time:
        nothing = [Asked("", Question(NO_POINTS))]
        row = in_column_order(answer_rows(classifier_for(job), nothing, job.options.forecast))
    return pa.schema((name, _TYPES.get(row[name].dtype.kind, pa.string())) for name in row)


class Answerer:
    """For one partition, which may come in several tables."""

    def __init__(self, job: Job) -> None:
        self.tally = Tally()
        self._job, self._schema = job, answer_schema(job)
        self._n_failed, self._has_answered = 0, False

    def answers(self, objects: pa.Table) -> pa.Table:
        """A row for each of theirs, in their order."""
        parts = [self._schema.empty_table()]
        for chunk in chunks_of(objects, self._job.layout):
            with _one_at_a_time:
                parts += self._apart_from_failures(chunk)
        name = self._job.layout.id
        ids = objects[name].cast(pa.string()) if name else pa.nulls(len(objects), pa.string())
        return pa.concat_tables(parts).set_column(0, "object_id", ids)

    def _apart_from_failures(self, objects: pa.Table) -> Iterator[pa.Table]:
        """Halves the objects until each that fails is alone."""
        try:
            frame, reason = self._frame(objects), ""
        except (MemoryError, OSError):  # the machine's fault, which another try may not meet
            raise
        except Exception as error:  # noqa: BLE001  # whatever it is, the other objects go on
            frame, reason = None, _in_words(error)
        if frame is not None:
            self._has_answered = True
            for used in set(frame["catalogs"]) - {NO_CATALOGS}:
                self._job.check_catalogs(used)
            yield pa.Table.from_pandas(frame, self._schema, preserve_index=False, nthreads=1)
        elif len(objects) == 1:
            yield self._failure(reason)
        else:
            yield from self._apart_from_failures(objects.slice(0, len(objects) // 2))
            yield from self._apart_from_failures(objects.slice(len(objects) // 2))

    def _failure(self, reason: str) -> pa.Table:
        self._n_failed += 1
        if self._n_failed >= MOST_FAILURES_AT_START and not self._has_answered:
            raise FluxbrokerError(f"its first {self._n_failed} objects all failed: {reason}")
        _, provenance = self._job.models[0]
        row = {"status": FAILED, "reason": reason, "release": provenance.release}
        return pa.Table.from_pylist([row], self._schema)

    def _frame(self, objects: pa.Table) -> pd.DataFrame:
        layout, options = self._job.layout, self._job.options
        tables = points_of(objects, layout)
        reader = CurveReader(list(tables.values()), flux_unit=options.flux_unit)
        with warnings.catch_warnings():  # the tally adds up what this would say of each chunk
            warnings.filterwarnings("ignore", ".*left out rows in unknown bands")
            found: dict[str, LightCurve] = dict(iter(reader))
        curves = [(name, found.get(name, NO_POINTS)) for name in map(str, range(len(objects)))]
        questions = questions_in(reader, read_contexts(metadata_of(objects, layout)), curves)
        frames = [
            answer_rows(classifier_for(self._job), some, options.forecast)
            for some in in_groups(questions, CHUNK_OBJECTS)
        ]
        reports = (
            replace(report, source=name, format=report.format.removesuffix(" (pandas)"))
            for report, name in zip(reader.reports, tables, strict=False)
        )
        self.tally.add(reports, reader.n_dropped)
        return pd.concat(frames, ignore_index=True)


def _in_words(error: Exception) -> str:
    if not isinstance(error, FluxbrokerError):
        return f"{type(error).__name__}: {error}"
    # The flat tables and their numbers for the objects mean nothing to the user.
    text = re.sub(r"^object \d+", "it", str(error))
    return text.replace(f"{IN_MEMORY}, line", "point").replace(IN_MEMORY, "its light curve")
