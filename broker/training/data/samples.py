"""Labelled objects, and the arrays that a network learns from."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from broker.base.arrays import Bools, Floats, Ints
from broker.context.record import NO_CONTEXT, REDSHIFT_FACTS, TEMPLATE_FACTS, Context
from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.times import NIGHT_DAYS
from broker.training.data import shards

Part = Literal["train", "validation", "test"]
LONG_KNOWN_DAYS = 150.0  # a source that was first seen longer ago was not simply seen rising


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

    def until(self, mjd: float) -> Self:
        """The object as it was known then, without its later points or their facts."""
        curve, context = self.curve.until(mjd), self.context
        if len(curve) == len(self.curve):
            return self
        seen, facts = curve.detections(), dict[str, float | None]()
        if context.n_times_seen and len(seen):
            n_later = np.count_nonzero(self.curve.detected) - len(seen)
            is_older = seen.mjd[0] - (context.first_seen_mjd or math.inf) > NIGHT_DAYS
            # Weak sightings count too. A new source had its share of them only as it went on.
            share = len(seen) / (len(seen) + n_later) if mjd - seen.mjd[0] > NIGHT_DAYS else 0.0
            is_old = seen.mjd[0] - (context.first_seen_mjd or math.inf) > LONG_KNOWN_DAYS
            then = context.n_times_seen - n_later if is_old else context.n_times_seen * share
            facts["n_times_seen"] = float(max(then, len(seen) + is_older))
        if any(getattr(context, name) is not None for name in TEMPLATE_FACTS.values()):
            bands = [band_name(wavelength) for wavelength in seen.wavelength_aa]
            facts |= {name: None for band, name in TEMPLATE_FACTS.items() if band not in bands}
            latest = TEMPLATE_FACTS.get(bands[-1]) if bands else None
            facts["template_flux_njy"] = getattr(context, latest) if latest else None
        return replace(self, curve=curve, context=context.updated(facts) if facts else context)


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
