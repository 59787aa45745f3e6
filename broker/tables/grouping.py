"""Gather a table's rows, in any order, into light curves, without holding them all in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.photometry.curve import LightCurve
from broker.tables.delimited import OnProgress, Table
from broker.tables.points import POINT, curve_from, read_points

OBJECTS_PER_FILE = 2_000
_OWNED_POINT = np.dtype([("owner", "i8"), ("point", POINT)])


def append_by_key(records: Array, keys: Array, folder: Path) -> None:
    """Append each record to the file named by its key: the first half of a sort on disk."""
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    for key, part in zip(values, np.split(records[order], starts[1:]), strict=False):
        with (folder / str(key)).open("ab") as file:
            file.write(part.tobytes())


class CurveReader:
    """Iterates over (object id, light curve) in order of first appearance.

    Rows wait in a temporary folder, so memory grows only with the number of objects.
    """

    def __init__(
        self, tables: Iterable[Table], on_progress: OnProgress | None = None, workers: int = 1
    ) -> None:
        self._tables = list(tables)
        self._on_progress, self._workers = on_progress, workers
        self.n_objects = 0
        self.n_dropped = 0  # points with a blank, non-finite or absurd value
        self.has_plasticc = False  # known, like those counts, once the first curve has come

    def __iter__(self) -> Iterator[tuple[str, LightCurve]]:
        with tempfile.TemporaryDirectory(prefix="fluxbroker-") as name:
            folder = Path(name)
            ids = self._spill(folder)
            for part in range(-(-len(ids) // OBJECTS_PER_FILE)):
                records = np.fromfile(folder / str(part), dtype=_OWNED_POINT)
                (folder / str(part)).unlink()
                records = records[np.argsort(records["owner"], kind="stable")]
                owners, starts = np.unique(records["owner"], return_index=True)
                for owner, own in zip(owners, np.split(records["point"], starts[1:]), strict=True):
                    curve, dropped = curve_from(own)
                    self.n_dropped += dropped
                    yield ids[owner], curve

    def _spill(self, folder: Path) -> list[str]:
        numbers: dict[str, int] = {}
        self.n_dropped = 0
        for table in self._tables:
            empty = True
            for part in read_points(table, self._on_progress, None, self._workers):
                empty = False
                self.has_plasticc |= part.is_plasticc
                owners = np.array([numbers.setdefault(name, len(numbers)) for name in part.names])
                records = np.empty(len(part.values), dtype=_OWNED_POINT)
                records["owner"], records["point"] = owners[part.owners], part.values
                append_by_key(records, owners[part.owners] // OBJECTS_PER_FILE, folder)
            if empty and isinstance(table, Path):
                raise FluxbrokerError(f"{table} has a header but no rows")
        self.n_objects = len(numbers)
        return list(numbers)
