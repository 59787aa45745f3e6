"""The public data sets of `listing.SETS`, read from a folder and split."""

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib

from broker.context.sky import Sky
from broker.photometry.curve import LightCurve
from broker.training.data.listing import HOSTS_TABLE, SETS, DataSet, Use
from broker.training.data.plasticc import read_plasticc
from broker.training.data.real_sky import read_nearest_sources, with_finer_label
from broker.training.data.samples import Labelled, Part, Split, without_redshifts
from broker.training.data.twins import apart_from
from broker.training.kinds import SUPERNOVA_LABELS

log = logging.getLogger(__name__)


class Datasets:
    """Reads each set when it is first used. docs/training.md gives the folder's layout."""

    def __init__(self, folder: Path, plasticc: tuple[Path, Path] | None = None) -> None:
        self.folder, self._sets = folder, dict(SETS)
        self._read: dict[str, Split] = {}
        if plasticc:
            self._sets["plasticc"] = replace(
                SETS["plasticc"], read=lambda _: read_plasticc(*plasticc)
            )

    def as_published(self, name: str) -> Split:
        """One set alone, with its own labels and redshifts."""
        if name not in self._read:
            row = self._sets[name]
            if row.optional and not (self.folder / row.folder).is_dir():
                log.warning("going on without %s: %s is absent", name, self.folder / row.folder)
                self._read[name] = Split([], [], [])
            else:
                self._read[name] = row.split(row.read(self.folder / row.folder))
        return self._read[name]

    @property
    def plasticc(self) -> Split:
        return self.as_published("plasticc")

    @property
    def wfd(self) -> Split:
        return self.as_published("wfd")

    @property
    def elasticc(self) -> Split:
        return self.as_published("elasticc")

    @property
    def catalog(self) -> Split:
        return self.as_published("catalog")

    @property
    def ztf(self) -> Split:
        return self.as_published("ztf")

    @cached_property
    def real(self) -> dict[str, Split]:
        """With dust and hosts. No object is on two sides of the splits, under any name."""
        rows = {name: row for name, row in self._sets.items() if row.use is not Use.SIMULATED}
        sets, sky = {name: self.as_published(name) for name in rows}, Sky.default()
        tested = [item for split in sets.values() for item in split.test]
        held = [*tested, *(item for split in sets.values() for item in split.validation)]
        nearest = read_nearest_sources(self.folder / HOSTS_TABLE)
        return {
            name: Split(
                train=_placed(apart_from(split.train, held), rows[name], sky, nearest),
                validation=_placed(apart_from(split.validation, tested), rows[name], sky, nearest),
                test=_placed(split.test, rows[name], sky, nearest),
            )
            for name, split in sets.items()
        }

    @cached_property
    def rubin_visits(self) -> list[LightCurve]:
        """When, in which bands and how deeply Rubin looked at each real object, and nothing else.

        These are test objects, so neither their fluxes nor which visits detected them is kept.
        """
        # The typed objects are fewer, and lie outside the deep fields, as most of the sky does.
        objects = [*self.as_published("rubin").test, *self.as_published("rubin_typed").test * 3]
        return [
            LightCurve.of(mjd, wavelength, 0 * err, err, err > 0)
            for mjd, wavelength, _, err, _ in (item.curve.columns for item in objects)
        ]

    def used_as(self, use: Use, part: Part) -> list[Labelled]:
        """That part of all the real sets that have this use."""
        splits = (split for name, split in self.real.items() if self._sets[name].use is use)
        return [item for split in splits for item in split[part]]

    @property
    def splits(self) -> dict[str, Split]:
        """Every set, as the live models learn from it."""
        return {name: self.real.get(name) or self.as_published(name) for name in self._sets}

    @property
    def training_sizes(self) -> dict[str, int]:
        return {name: len(split.train) for name, split in self.splits.items() if split.train}

    @cached_property
    def fingerprint(self) -> str:
        """Of all that a live model may learn from or be tuned on."""
        taught = [(own.train, own.validation) for own in self.splits.values()]
        return str(joblib.hash((taught, self.rubin_visits)))


def _placed(
    objects: list[Labelled], row: DataSet, sky: Sky, nearest: dict[str, dict[str, Any]]
) -> list[Labelled]:
    """The published redshift stays as the true one; the context has only a catalogue's."""
    contexts = sky.complete_all([item.context for item in without_redshifts(objects)])
    contexts = [
        context if context.nearest_arcsec else context.updated(nearest.get(item.object_id, {}))
        for item, context in zip(objects, contexts, strict=True)
    ]
    return [
        replace(item, context=context, weight=row.weight if item.label in SUPERNOVA_LABELS else 1.0)
        for item, context in zip(map(with_finer_label, objects), contexts, strict=True)
    ]
