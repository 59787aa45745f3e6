"""The facts in what Fink adds to an alert, whether in its stream or in a download."""

import math
from collections.abc import Mapping
from typing import Any

from broker.context.kinds import MILLIQUAS_AGN, kind_in_simbad
from broker.context.record import AGN, FROM_FINK, NUCLEUS_ARCSEC, PHOTOMETRIC, usable_redshift

# By their places in a packet. Those with a dot are in Rubin's packets, and most others in ZTF's.
TEXTS = (
    *("xm.simbad_otype", "cdsxmatch", "xm.milliquas_type"),
    *("xm.tns_fullname", "xm.tns_type", "tns", "tns_type_recomputed", "tnsclass"),
)
NUMBERS = (
    *("xm.gaiadr3_Plx", "xm.gaiadr3_e_Plx", "Plx", "e_Plx"),
    *("xm.legacydr8_zphot", "xm.legacydr8_e_zphot", "xm.legacydr8_pstar"),
    "misc.firstDiaSourceMjdTaiFink",
)
FIELDS = (*TEXTS, *NUMBERS)

_CURRENT_TYPE_PREFIX = "(TNS) "
_LIKELY_STAR_SCORE = 0.5


def facts_in(added: Mapping[str, Any], nearest_arcsec: float = math.nan) -> dict[str, Any]:
    """For `Context.of`. `added` has some of `FIELDS`, and `nearest_arcsec` is the packet's own."""

    def first(*fields: str) -> Any:
        return next((added[field] for field in fields if _is_given(added.get(field))), None)

    facts = {
        "tns_name": first("xm.tns_fullname"),
        "tns_type": _current_type(first("tns_type_recomputed", "tnsclass"))
        or first("xm.tns_type", "tns"),
        "parallax_mas": first("xm.gaiadr3_Plx", "Plx"),
        "parallax_err_mas": first("xm.gaiadr3_e_Plx", "e_Plx"),
        "legacy_star_score": first("xm.legacydr8_pstar"),
        "first_seen_mjd": first("misc.firstDiaSourceMjdTaiFink"),
        **_milliquas_facts(first("xm.milliquas_type") or ""),
        **_simbad_facts(first("xm.simbad_otype", "cdsxmatch") or "", nearest_arcsec),
    }
    # The Legacy Surveys give every source a photo-z, but a star is no host.
    is_star = (facts["legacy_star_score"] or 0.0) > _LIKELY_STAR_SCORE
    if (photo_z := usable_redshift(first("xm.legacydr8_zphot"))) and not is_star:
        facts |= {
            "redshift": photo_z,
            "redshift_err": first("xm.legacydr8_e_zphot"),
            "redshift_kind": PHOTOMETRIC,
            "redshift_source": FROM_FINK,
        }
    return {name: value for name, value in facts.items() if value is not None}


def _is_given(value: str | float | None) -> bool:
    if isinstance(value, str):
        return bool(value) and not value.startswith("Fail")  # a look-up that failed
    return value is not None and not math.isnan(value)


def _current_type(text: str | None) -> str | None:
    """A download looks in TNS again, so it knows of spectra that were taken after the alert."""
    is_typed = text is not None and text.startswith(_CURRENT_TYPE_PREFIX)
    return text.removeprefix(_CURRENT_TYPE_PREFIX) if text and is_typed else None


def _milliquas_facts(object_type: str) -> dict[str, str]:
    """Its redshift is not read: a quasar is no host, and a candidate's redshift is a guess."""
    if not object_type.startswith(MILLIQUAS_AGN):
        return {}
    return {"known_kind": AGN, "known_as": f"{object_type} in Milliquas"}


def _simbad_facts(object_type: str, nearest_arcsec: float) -> dict[str, str]:
    """Fink gives no separation. An AGN is the nearest source, so that one's distance serves."""
    kind = kind_in_simbad(object_type)
    if kind is None or (kind == AGN and nearest_arcsec > NUCLEUS_ARCSEC):
        return {}
    return {"known_kind": kind, "known_as": f"{object_type} in SIMBAD"}
