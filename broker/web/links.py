"""Where else to read about an object. Nothing is fetched from there."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

_BROKERS = {
    "ztf": {
        "Fink": "https://ztf.fink-portal.org/{id}",
        "ALeRCE": "https://alerce.online/object/{id}",
        "Lasair": "https://lasair-ztf.lsst.ac.uk/objects/{id}/",
    },
    "rubin": {
        "Fink": "https://lsst.fink-portal.org/{id}",
        "ALeRCE": "https://lsst.alerce.online/object/{id}?survey=lsst",
        "Lasair": "https://lasair.lsst.ac.uk/objects/{id}/",
    },
}
_BY_POSITION = {
    "TNS": "https://www.wis-tns.org/search?ra={ra}&decl={dec}&radius=5&coords_unit=arcsec",
    "Legacy Surveys": "https://www.legacysurvey.org/viewer?ra={ra}&dec={dec}&zoom=16&mark={ra},{dec}",
    "Aladin": "https://aladin.cds.unistra.fr/AladinLite/?target={ra}%20{signed_dec}&fov=0.03",
    "SIMBAD": "https://simbad.cds.unistra.fr/simbad/sim-coo?Coord={ra}%20{signed_dec}"
    "&Radius=10&Radius.unit=arcsec",
}


def links_of(facts: Mapping[str, Any]) -> dict[str, str]:
    if facts["simulated"]:
        return {}
    links = {}
    if facts["ra"] is not None:
        ra, dec = f"{facts['ra']:.6f}", f"{facts['dec']:.6f}"
        place = {"ra": ra, "dec": dec, "signed_dec": quote(f"{facts['dec']:+.6f}")}
        links = {name: form.format(**place) for name, form in _BY_POSITION.items()}
    if name := re.search(r"\d{4}[A-Za-z]+", facts["tns_name"] or ""):
        links["TNS"] = f"https://www.wis-tns.org/object/{name[0]}"
    own_id = quote(facts["object_id"], safe="")
    return {
        n: form.format(id=own_id) for n, form in _BROKERS.get(facts["survey"], {}).items()
    } | links
