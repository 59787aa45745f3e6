"""Fink's messages: a survey's packet with cross-matches added, whose schema is the Kafka key."""

import math
from typing import Any

from broker.alerts.fields import Fields
from broker.base.arrays import Floats
from broker.context import fink

HEAD = fink.FIELDS


def is_schema(key: bytes) -> bool:
    """Other producers' keys are ids, or JSON of other kinds. A damaged schema counts."""
    return key.lstrip().startswith(b"{") and b'"record"' in key and b'"fields"' in key


def facts_in(fields: Fields, nearest_arcsec: Floats | None = None) -> list[dict[str, Any]]:
    """For each packet. There are none if they have not been through Fink."""
    present = fields.schema_fields
    added: dict[str, Any] = {path: fields.text(path) for path in fink.TEXTS if path in present}
    added |= {path: fields.number(path).tolist() for path in fink.NUMBERS if path in present}
    if not added:
        return []
    rows = (dict(zip(added, row, strict=True)) for row in zip(*added.values(), strict=True))
    nearest = [math.nan] * len(fields) if nearest_arcsec is None else nearest_arcsec.tolist()
    return list(map(fink.facts_in, rows, nearest))
