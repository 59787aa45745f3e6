"""The folder of answers, which becomes a HATS catalogue when its last partition is written.

A partition's file appears whole or not at all, so the files themselves say what is finished.
LSDB's own `resume` keeps that in two more files for each, and refuses to go on if a run was killed
between the two. It also cannot tell whether the earlier partitions came from the same model.
"""

import json
import os
import shutil
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from broker.archive.job import Job
from broker.archive.source import Archive, Partition
from broker.base.errors import FluxbrokerError
from broker.base.release import RELEASE

RECORD_FILE = "fluxbroker.json"
ROW_GROUP_OBJECTS = 100_000
_UNFINISHED = "unfinished"


def record_of(source: Archive, job: Job) -> dict[str, Any]:
    """What made the answers. A run is resumed only if all of this is the same."""
    return {
        "release": RELEASE,
        "input": {"name": source.name, "files": source.digest, "columns": job.layout.paths},
        "model": {name: provenance.model_version for name, provenance in job.models},
        "prior": {name: provenance.prior for name, provenance in job.models},
        "catalogs": job.catalogs,
        "engine": job.options.engine,
        "flux_unit": job.options.flux_unit,
        "forecast": job.options.forecast,
    }


@dataclass(frozen=True)
class Output:
    folder: Path  # absolute, for the workers
    record: dict[str, Any]

    def claim(self) -> None:
        """Starts a new or empty folder, or else checks that it holds this very run."""
        self.folder.mkdir(exist_ok=True)
        if not any(self.folder.iterdir()):
            with (self.folder / RECORD_FILE).open("x", encoding="utf-8") as file:
                print(json.dumps(self.record, indent=2), file=file)
        stored = self._stored_record()
        if stored is None:
            raise FluxbrokerError(
                f"{self.folder} holds files that `classify` did not write: "
                "give a new or an empty folder"
            )
        if changed := [key for key, value in self.record.items() if stored.get(key) != value]:
            raise FluxbrokerError(
                f"{self.folder} holds answers from a run that differs in its {', '.join(changed)}. "
                f"Give another folder, or repeat that run as its {RECORD_FILE} describes it"
            )

    def _stored_record(self) -> dict[str, Any] | None:
        try:
            stored = json.loads((self.folder / RECORD_FILE).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return stored if isinstance(stored, dict) and "release" in stored else None

    def _check_still_ours(self) -> None:
        if self._stored_record() != self.record:
            raise FluxbrokerError(
                f"a worker does not find this run in {self.folder}. "
                "Each worker needs the input and the output at the same paths as this machine"
            )

    def has(self, partition: Partition) -> bool:
        return (self.folder / partition.name).is_file()

    def write(self, partition: Partition, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        """On a worker. Two may write one partition, if Dask has lost touch with the first."""
        self._check_still_ours()
        draft = self.folder / _UNFINISHED / uuid.uuid4().hex
        draft.parent.mkdir(exist_ok=True)
        with draft.open("wb") as file:
            with pq.ParquetWriter(file, schema, compression="zstd") as writer:
                waiting = [schema.empty_table()]
                for table in tables:
                    if sum(map(len, waiting)) >= ROW_GROUP_OBJECTS:
                        writer.write_table(pa.concat_tables(waiting))
                        waiting = []
                    waiting.append(table)
                writer.write_table(pa.concat_tables(waiting))
            file.flush()
            os.fsync(file.fileno())
        self._check_still_ours()  # a task on the user's cluster can outlive its command
        (self.folder / partition.name).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(self.folder / partition.name)

    def finish(self, source: Archive) -> Counter[str]:
        """Writes what makes it a catalogue, the properties last. Counts the objects by status."""
        from hats import HealpixPixel
        from hats.catalog import PartitionInfo, TableProperties
        from hats.io import write_parquet_metadata

        statuses, most_rows = Counter[str](), 0
        for partition in source.partitions:
            with pq.ParquetFile(self.folder / partition.name) as file:
                counts = file.read(["status"])["status"].value_counts().to_pylist()
                most_rows = max(most_rows, file.metadata.num_rows)
            statuses.update({row["values"]: row["counts"] for row in counts})
        shutil.rmtree(self.folder / _UNFINISHED, ignore_errors=True)
        write_parquet_metadata(self.folder, create_per_partition_stats=True)
        pixels = PartitionInfo([HealpixPixel(one.order, one.pixel) for one in source.partitions])
        pixels.write_to_file(catalog_path=self.folder)
        TableProperties(
            catalog_name=f"{source.name}_classified",
            catalog_type="object",
            total_rows=statuses.total(),
            ra_column=source.ra,
            dec_column=source.dec,
            healpix_column=source.index,
            healpix_order=source.index_order,
            hats_max_rows=most_rows,
            hats_order=pixels.get_highest_order(),
            moc_sky_fraction=pixels.calculate_fractional_coverage(),
            **TableProperties.new_provenance_dict(self.folder, builder=RELEASE),
        ).to_properties_file(self.folder)
        return statuses
