"""The cross-matches that Fink adds to its copies of the surveys' packets."""

from broker.context.kinds import kind_in_simbad
from broker.context.record import AGN, NUCLEUS_ARCSEC


def simbad_facts(object_type: str, nearest_arcsec: float = 0.0) -> dict[str, str]:
    """Fink gives no separation. An AGN is the nearest source, so that one's distance serves."""
    kind = kind_in_simbad(object_type)
    if kind is None or (kind == AGN and nearest_arcsec > NUCLEUS_ARCSEC):
        return {}
    return {"known_kind": kind, "known_as": f"{object_type} in SIMBAD"}


def tns_text(text: str) -> str | None:
    """None for a look-up that failed."""
    return None if not text or text.startswith("Fail") else text
