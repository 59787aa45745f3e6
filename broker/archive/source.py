"""A HATS catalogue on disk, read a few objects at a time."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from broker.archive.points import MOST_OBJECTS
from broker.base.errors import FluxbrokerError


class Partition(NamedTuple):
    order: int
    pixel: int
    files: tuple[Path, ...]
    n_bytes: int
    name: str  # its place in any catalogue's folder

    def tables(self, paths: list[str]) -> Iterator[pa.Table]:
        """LSDB would load it whole, and one of ZTF's takes 8 GB."""
        for path in self.files:
            with ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
                for batch in file.iter_batches(MOST_OBJECTS, columns=paths, use_threads=False):
                    yield pa.Table.from_batches([batch])


@dataclass(frozen=True)
class Archive:
    name: str
    schema: pa.Schema
    ra: str
    dec: str
    index: str | None  # the column of each row's HEALPix number
    index_order: int | None
    partitions: list[Partition]
    digest: str  # changes when any partition does

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Of a collection, its main catalogue."""
        import hats  # slow to import, and the workers need none of it

        try:
            found = hats.read_hats(folder.resolve(), read_moc=False)
        except (OSError, ValueError, KeyError) as error:
            raise FluxbrokerError(f"{folder} is not a whole HATS catalogue: {error}") from None
        catalog = found.main_catalog if isinstance(found, hats.catalog.CatalogCollection) else found
        if not isinstance(catalog, hats.catalog.Catalog) or catalog.schema is None:
            raise FluxbrokerError(f"{folder} is not a whole HATS catalogue of objects")
        info, home = catalog.catalog_info, Path(str(catalog.catalog_base_dir))
        partitions, digest = [], hashlib.sha256()
        for pixel in sorted(catalog.get_healpix_pixels()):
            path = Path(str(hats.io.pixel_catalog_file(home, pixel, npix_suffix=info.npix_suffix)))
            files = tuple(sorted(path.glob("[!._]*"))) if path.is_dir() else (path,)
            stats = [file.stat() for file in files]
            name = str(Path(str(hats.io.pixel_catalog_file(home, pixel))).relative_to(home))
            n_bytes = sum(stat.st_size for stat in stats)
            partitions.append(Partition(int(pixel.order), int(pixel.pixel), files, n_bytes, name))
            digest.update(repr([name, [(s.st_size, int(s.st_mtime)) for s in stats]]).encode())
        if not partitions:
            raise FluxbrokerError(f"{folder} has no objects")
        has_index = catalog.has_healpix_column()  # this also fills in the usual column's name
        return cls(
            name=info.catalog_name,
            schema=catalog.schema,
            ra=info.ra_column,
            dec=info.dec_column,
            index=info.healpix_column if has_index else None,
            index_order=info.healpix_order if has_index else None,
            partitions=partitions,
            digest=digest.hexdigest()[:12],
        )
