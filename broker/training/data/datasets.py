"""The public data sets, each split by object once and for all."""

import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from broker.training.data.catalog import read_catalog, split_catalog
from broker.training.data.download import plasticc_sample
from broker.training.data.labelled import read_labelled
from broker.training.data.plasticc import read_plasticc
from broker.training.data.samples import Labelled, Split, take_fraction
from broker.training.data.truth import in_test_split, in_wfd_test_split

VALIDATION_FRACTION = 0.15
SPLIT_SEED = 2018


def in_ztf_test_split(object_id: str) -> bool:
    return zlib.crc32(object_id.encode()) % 5 == 1


def _split_by_id(objects: list[Labelled], is_test: Callable[[str], bool], fraction: float) -> Split:
    rest = [item for item in objects if not is_test(item.object_id)]
    validation, train = take_fraction(rest, fraction, SPLIT_SEED)
    return Split(train, validation, [item for item in objects if is_test(item.object_id)])


class Datasets:
    """Reads each set when it is first used. docs/training.md gives the folder's layout."""

    def __init__(self, folder: Path, plasticc: tuple[Path, Path] | None = None) -> None:
        self.folder = folder
        self._plasticc = plasticc

    @cached_property
    def plasticc(self) -> Split:
        objects = read_plasticc(*(self._plasticc or plasticc_sample("train")))
        return _split_by_id(objects, in_test_split, VALIDATION_FRACTION)

    @cached_property
    def wfd(self) -> Split:
        objects = read_plasticc(*plasticc_sample("wfd"))
        return _split_by_id(objects, in_wfd_test_split, 2 * VALIDATION_FRACTION)

    @cached_property
    def catalog(self) -> Split:
        archive = self.folder / "osc" / "catalog.tar.xz"
        return split_catalog(read_catalog(archive if archive.exists() else archive.parent))

    @cached_property
    def ztf(self) -> Split:
        folder = self.folder / "surveys"
        objects = read_labelled(folder / "ztf_lightcurves.csv.xz", folder / "ztf_metadata.csv")
        return _split_by_id(objects, in_ztf_test_split, VALIDATION_FRACTION)

    @cached_property
    def real_for_training(self) -> tuple[list[Labelled], list[Labelled]]:
        """The catalogue's and ZTF's training objects, less any that the other set holds back."""
        held = [*self.catalog.test, *self.ztf.test, *self.ztf.validation]
        names = {name.lower() for item in held for name in (item.object_id, *item.aliases)}

        def free(objects: list[Labelled]) -> list[Labelled]:
            return [
                item
                for item in objects
                if names.isdisjoint(name.lower() for name in (item.object_id, *item.aliases))
            ]

        return free(self.catalog.train), free(self.ztf.train)
