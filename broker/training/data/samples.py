"""Labelled objects, and the arrays that a network learns from."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from broker.base.arrays import Bools, Floats, Ints
from broker.context.record import NO_CONTEXT, REDSHIFT_FACTS, Context
from broker.photometry.curve import LightCurve
from broker.training.data import shards

Part = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class Labelled:
    object_id: str
    label: str
    curve: LightCurve
    context: Context = NO_CONTEXT  # what a survey would know
    true_redshift: float | None = None  # for augmentation only
    kind: str = ""  # a finer label, or how the label was found
    aliases: tuple[str, ...] = ()
    forced: LightCurve | None = None  # the catalogue's fluxes, where `curve` has only detections
    source: str = ""  # within its set
    published_type: str = ""
    weight: float = 1.0  # how often it is drawn, against others of its class


def without_redshifts(objects: Sequence[Labelled]) -> list[Labelled]:
    return [
        replace(item, context=item.context.updated(dict.fromkeys(REDSHIFT_FACTS)))
        for item in objects
    ]


@dataclass(frozen=True)
class Split:
    train: list[Labelled]
    validation: list[Labelled]
    test: list[Labelled]

    def __getitem__(self, part: Part) -> list[Labelled]:
        return {"train": self.train, "validation": self.validation, "test": self.test}[part]

    def map(self, change: Callable[[list[Labelled]], list[Labelled]]) -> "Split":
        return Split(change(self.train), change(self.validation), change(self.test))


def take_fraction(
    objects: Sequence[Labelled], fraction: float, seed: int
) -> tuple[list[Labelled], list[Labelled]]:
    """That fraction of each class (at least one object), and the rest. Order doesn't matter."""
    taken, rest = [], []
    for label in sorted({item.label for item in objects}):
        own = [item for item in objects if item.label == label]
        own.sort(key=lambda item: item.object_id)
        np.random.default_rng([seed, zlib.crc32(label.encode())]).shuffle(own)  # type: ignore[arg-type]
        count = max(1, round(fraction * len(own)))
        taken += own[:count]
        rest += own[count:]
    return taken, rest


@dataclass(frozen=True)
class Batch:
    images: Floats
    scalars: Floats
    labels: Ints
    redshifts: Floats  # to learn to estimate; NaN where there is none

    @classmethod
    def joined(cls, parts: Sequence["Batch"]) -> Self:
        filled = [part for part in parts if len(part)] or parts[:1]
        return cls(**shards.joined([vars(part) for part in filled]))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, keep: Bools | Ints | slice) -> Self:
        return type(self)(*(column[keep] for column in vars(self).values()))
