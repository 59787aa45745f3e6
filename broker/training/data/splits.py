"""The rules by which a data set's objects are split, once and for all."""

import zlib
from collections.abc import Callable

from broker.training.data.samples import Labelled, Split, take_fraction

Splitter = Callable[[list[Labelled]], Split]

SPLIT_SEED = 2018


def in_ztf_test_split(object_id: str) -> bool:
    return zlib.crc32(object_id.encode()) % 5 == 1


def by_id(is_test: Callable[[str], bool], validation_fraction: float) -> Splitter:
    """The validation objects are that fraction of each class, outside the test split."""

    def split(objects: list[Labelled]) -> Split:
        rest = [item for item in objects if not is_test(item.object_id)]
        validation, train = take_fraction(rest, validation_fraction, SPLIT_SEED)
        return Split(train, validation, [item for item in objects if is_test(item.object_id)])

    return split


def by_checksum(objects: list[Labelled]) -> Split:
    """A fifth to test on, as for ZTF's supernovae, and a seventh of the rest to validate on."""
    split = Split([], [], [])
    for item in objects:
        if in_ztf_test_split(item.object_id):
            split.test.append(item)
        elif zlib.crc32(item.object_id.encode()) % 7 == 0:
            split.validation.append(item)
        else:
            split.train.append(item)
    return split


def only_to_test(objects: list[Labelled]) -> Split:
    return Split([], [], objects)
