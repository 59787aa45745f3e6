"""The sets that come as two plain tables, of light curves and of objects."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import ARTEFACT
from broker.classifier.vetoes import LEAST_REAL_BOGUS, veto_of
from broker.context.record import AGN, FACTS, STAR, TEMPLATE_FACTS, Context
from broker.photometry.bands import band_name
from broker.photometry.times import JD_MINUS_MJD
from broker.tables.grouping import CurveReader
from broker.training.data.samples import Labelled
from broker.training.kinds import ASTEROID, CV, IIN, KILONOVA, STRANGE, TDE, observers_class

SUPERNOVA = "SN"  # of no known class
UNLABELLED = ""

# The first that a published type starts with.
_CLASS_BY_TYPE = {
    "SLSN-II": IIN,  # most have narrow lines
    "SLSN": "SLSN-I",
    "SNIa-91bg": "Ia-91bg",
    "SNIax": "Iax",
    "SNIa": "Ia",
    "SNIb": "Ibc",
    "SNIc": "Ibc",
    "SNIIn": IIN,
    "SNII": "II",
}
_TYPED_GROUPS = (SUPERNOVA, "II")  # whose published types say more
_KIND_BY_GROUP = {name: name for name in (STAR, CV, AGN, TDE, ASTEROID, "Ia", "Ibc", "SLSN-I")}
_KIND_BY_GROUP |= {"YSO": STAR, "KN": KILONOVA, "fast": STRANGE}
# Rubin's objects are labelled with SIMBAD's and VSX's own types.
_KIND_BY_GROUP |= dict.fromkeys(("QSO", "Sy1", "LIN"), AGN)
_KIND_BY_GROUP |= dict.fromkeys(("*", "EB*", "HB*", "RR*", "Ro*", "ROT"), STAR)
# The first three have rules of their own. The rest tell of the label, and not of an alert.
_NOT_AS_GIVEN = {"mwebv", "real_bogus", "first_seen_mjd"}
_NOT_AS_GIVEN |= {"redshift_kind", "tns_name", "tns_type", "sherlock_class", "asteroid_arcsec"}
_CATACLYSMIC_IN_VSX = re.compile(r"(UG\w*|CV|NL|AM|DQ|N[ABCR]?)\b")


def class_of_type(published: object) -> str:
    name = str(published).replace(" ", "")
    return next((c for start, c in _CLASS_BY_TYPE.items() if name.startswith(start)), SUPERNOVA)


def _read(path: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(path, dtype={"object_id": str})
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FluxbrokerError(f"cannot read {path}: {cause}") from None


def _context(row: dict[str, Any]) -> Context:
    """Any fact may have a column, by its own name or another that tables give it."""
    given = {
        name: row[column]
        for name, fact in FACTS.items()
        for column in (*fact.also_named, name)
        if column in row and name not in _NOT_AS_GIVEN
    }
    scores = (row.get("drb", -1), row.get("rb", -1))  # early packets have a drb of 0 for "none"
    return Context.of(
        **given,
        mwebv=0.0 if row.get("dust_corrected") else None,
        real_bogus=next((score for score in scores if score > 0), None),
        first_seen_mjd=row.get("jdstarthist", 0) - JD_MINUS_MJD,
    )


def read_objects_table(folder: Path, name: str) -> pd.DataFrame:
    return _read(folder / f"{name}_objects.csv")


def read_set(folder: Path, name: str) -> list[Labelled]:
    """NAME_lightcurves.csv.xz with NAME_objects.csv. An object may come from several sources."""
    points, objects = _read(folder / f"{name}_lightcurves.csv.xz"), read_objects_table(folder, name)
    points["band"] = points["band"].replace("ogleI", "besselli")
    keys = objects["object_id"]
    if "source" in points:
        points["object_id"] += "/" + points["source"]
        keys = keys + "/" + objects["source"]
    rows = dict(zip(keys, objects.to_dict("records"), strict=True))
    found = []
    for key, curve in CurveReader([points], flux_unit="nJy"):
        row, context = rows[key], _context(rows[key])
        group = row["label"]
        label = class_of_type(row["type"]) if group in _TYPED_GROUPS else _KIND_BY_GROUP.get(group)
        name_too = row.get("name")
        found.append(
            Labelled(
                row["object_id"],
                label or UNLABELLED,
                curve,
                context,
                context.redshift,
                kind=str(group),
                aliases=(name_too.replace(" ", ""),) if isinstance(name_too, str) else (),
                source=str(row.get("source", name)),
                published_type=str(row.get("type", "")),
            )
        )
    return found


def with_finer_label(item: Labelled) -> Labelled:
    """Iax and Ia-91bg are told from Ia, and IIn from II, where the published type says so."""
    published = item.published_type
    finer = class_of_type(published if published.startswith("S") else f"SN {published}")
    return replace(item, label=finer) if observers_class(finer) == item.label else item


def with_published_types(objects: list[Labelled], metadata: Path) -> list[Labelled]:
    """From the metadata's column `type`, if it has one."""
    types = _read(metadata).set_index("object_id").get("type", {})
    return [replace(item, published_type=str(types.get(item.object_id, ""))) for item in objects]


def with_template_fluxes(objects: list[Labelled], table: Path, column: str) -> list[Labelled]:
    """From a table with one row or more for each object and band, as a stream would leave them."""
    fluxes = _read(table).groupby(["object_id", "band"])[column].median().to_dict()

    def with_fluxes(item: Labelled) -> Labelled:
        bands = list(map(band_name, item.curve.wavelength_aa[item.curve.detected]))
        facts = {TEMPLATE_FACTS[band]: fluxes.get((item.object_id, band)) for band in bands}
        templates = Context.of(**facts, template_flux_njy=facts[TEMPLATE_FACTS[bands[-1]]])
        return replace(item, context=item.context.over(templates))

    return [with_fluxes(item) for item in objects if item.curve.detected.any()]


def read_nearest_sources(table: Path) -> dict[str, dict[str, Any]]:
    """The facts of each object's nearest source, from a table of hosts."""
    columns = {f"nearest_{band}": f"nearest_{band}_mag" for band in "gri"}
    rows = _read(table).rename(columns=columns).set_index("object_id")
    facts = rows[["nearest_arcsec", *columns.values()]].dropna(subset="nearest_arcsec")
    return {str(name): Context.of(**row).known for name, row in facts.iterrows()}


def model_labelled(objects: list[Labelled]) -> list[Labelled]:
    """Unlabelled alerts that their context shows to be no supernova. These are never scored."""
    found = []
    for item in objects:
        context = item.context
        if item.label == UNLABELLED and item.curve.detected.any() and veto_of(context, item.curve):
            is_bogus = context.real_bogus is not None and context.real_bogus < LEAST_REAL_BOGUS
            label = context.known_kind or (ARTEFACT if is_bogus else STAR)
            is_cataclysmic = label == STAR and _CATACLYSMIC_IN_VSX.match(context.known_as or "")
            found.append(replace(item, label=CV if is_cataclysmic else label))
    return found
