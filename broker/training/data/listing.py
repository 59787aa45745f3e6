"""The table of the data sets. To add a set, add a row to `SETS`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from broker.photometry.units import DETECTION_SNR
from broker.training.data.catalog import read_catalog, split_catalog
from broker.training.data.download import plasticc_sample
from broker.training.data.elasticc import read_elasticc
from broker.training.data.labelled import read_labelled
from broker.training.data.plasticc import read_plasticc
from broker.training.data.real_sky import read_set, with_published_types, with_template_fluxes
from broker.training.data.samples import Labelled
from broker.training.data.splits import (
    Splitter,
    by_checksum,
    by_id,
    in_ztf_test_split,
    only_to_test,
)
from broker.training.data.truth import in_test_split, in_wfd_test_split

HOSTS_TABLE = "rare/hosts_objects.csv"

Reader = Callable[[Path], list[Labelled]]  # it is given the set's folder


class Use(Enum):
    """How examples are made of a set's objects."""

    ZTF = auto()  # as ZTF saw them, and its transients also moved to other surveys
    GRIZ = auto()  # likewise, for a deep survey in griz
    FOLLOWED = auto()  # likewise, for forced photometry from ZTF, ATLAS and Swift
    MOVED = auto()  # only moved: no other class was seen by its telescopes, which would mark it
    TOTAL_FLUX = auto()  # variables, from which a template is first taken
    OUTBURSTS = auto()  # shapes for simulated dwarf novae
    SIMULATED = auto()  # by rules of the set's own. All other uses are of real objects.
    NONE = auto()


@dataclass(frozen=True)
class DataSet:
    folder: str  # within the folder of data
    read: Reader
    split: Splitter
    use: Use
    weight: float = 1.0  # of each of its supernovae, against another set's of the same class
    optional: bool = False  # if its folder is absent, training says so and goes on


def _tables(name: str) -> Reader:
    return lambda folder: read_set(folder, name)


def _at_five_sigma(name: str) -> Reader:
    """Rubin's rule. In years of forced photometry, noise alone passes these sets' own 3σ."""

    def redetected(item: Labelled) -> Labelled:
        is_seen = item.curve.flux_njy > DETECTION_SNR * item.curve.flux_err_njy
        return replace(item, curve=replace(item.curve, detected=item.curve.detected & is_seen))

    return lambda folder: list(map(redetected, read_set(folder, name)))


def _catalog(folder: Path) -> list[Labelled]:
    archive = folder / "catalog.tar.xz"
    return read_catalog(archive if archive.exists() else folder)


def _ztf(folder: Path) -> list[Labelled]:
    metadata = folder / "ztf_metadata.csv"
    objects = read_labelled(folder / "ztf_lightcurves.csv.xz", metadata)
    return with_published_types(objects, metadata)


def _rubin(folder: Path) -> list[Labelled]:
    table = folder.parent / "rare/rubin_context.csv"
    return with_template_fluxes(read_set(folder, "rubin"), table, "template_flux")


def _rubin_typed(folder: Path) -> list[Labelled]:
    table = folder / "rubin_typed_lightcurves.csv.xz"
    return with_template_fluxes(read_set(folder, "rubin_typed"), table, "template_nJy")


def _plasticc(_: Path) -> list[Labelled]:
    return read_plasticc(*plasticc_sample("train"))


def _wfd(_: Path) -> list[Labelled]:
    return read_plasticc(*plasticc_sample("wfd"))


# Supernovae among the alerts count double, since they came as the real variables did. So do the
# few SLSN-II. The few real, faint supernovae that are no Ia count four times. Those with real
# ultraviolet and forced photometry count three times.
SETS = {
    "plasticc": DataSet("", _plasticc, by_id(in_test_split, 0.15), Use.SIMULATED),
    "wfd": DataSet("", _wfd, by_id(in_wfd_test_split, 0.3), Use.SIMULATED),
    "elasticc": DataSet("rare", read_elasticc, by_checksum, Use.SIMULATED),
    "catalog": DataSet("osc", _catalog, split_catalog, Use.GRIZ),
    "ztf": DataSet("surveys", _ztf, by_id(in_ztf_test_split, 0.15), Use.ZTF),
    "alerts": DataSet("sky", _tables("ztf"), by_checksum, Use.ZTF, weight=2),
    "variables": DataSet("sky", _tables("variables"), by_checksum, Use.TOTAL_FLUX),
    "deep_ia": DataSet("sky", _tables("deep_ia"), by_checksum, Use.GRIZ),
    "deep_ii": DataSet("rare", _at_five_sigma("ps1_ii"), by_checksum, Use.GRIZ, weight=4),
    "deep_slsn": DataSet("rare", _at_five_sigma("deep_slsn"), by_checksum, Use.GRIZ, weight=4),
    "typed_alerts": DataSet("rare", _tables("finktns"), by_checksum, Use.ZTF),
    "slsn_ii": DataSet("rare", _tables("slsn2"), by_checksum, Use.ZTF, weight=2),
    "dwarf_novae": DataSet("rare", _tables("ogledn"), by_checksum, Use.OUTBURSTS),
    "rubin": DataSet("sky", _rubin, only_to_test, Use.NONE),
    "fast": DataSet("rare", _tables("fast"), only_to_test, Use.NONE),
    "ultraviolet": DataSet(
        "more", _tables("ultraviolet"), by_checksum, Use.FOLLOWED, weight=3, optional=True
    ),
    "stripped": DataSet("more", _tables("stripped"), by_checksum, Use.MOVED, optional=True),
    "rubin_typed": DataSet("more", _rubin_typed, only_to_test, Use.NONE, optional=True),
}
