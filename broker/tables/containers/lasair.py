"""What Lasair knows of an object beyond its points."""

from collections.abc import Mapping
from typing import Any

_HAS_HOST = ("SN", "NT")  # Sherlock's classes for a transient in a galaxy, or at its nucleus


def facts_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """TNS's redshift comes with the spectrum that a classification is to stand in for: not read."""
    within = record.get("lasairData") or record
    host, tns = within.get("sherlock") or {}, within.get("TNS") or {}
    facts: dict[str, Any] = {}
    if str(host.get("classification")).strip().upper() in _HAS_HOST:
        facts |= {
            "host_name": host.get("catalogue_object_id"),
            "host_arcsec": host.get("separationArcsec"),
            "redshift": host.get("z"),
            "redshift_source": "Sherlock",
        }
    if name := tns.get("tns_name") or tns.get("name"):
        facts["tns_name"] = f"{tns.get('tns_prefix') or ''} {name}".strip()
        facts["tns_type"] = tns.get("type")
    return facts
