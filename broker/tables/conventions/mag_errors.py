"""The unit of magnitudes' errors, which papers often print in hundredths or thousandths."""

import re

from broker.base.errors import FluxbrokerError
from broker.tables.conventions.columns import Column
from broker.tables.rows import Rows
from broker.tables.sheet import Header

_PLACEHOLDERS = (99, 999, 9999)
_WHOLE = re.compile(r"(?i)-*|(ab|vega)?[ _]?(mags?|magnitudes?)?[ _]?\(?(ab|vega)?\)?")
_PART = re.compile(r"(?i)(?<![\w.])(c|centi|m|milli|0?\.0*1)[ _-]?mag(?:nitude)?s?\b")
_PREFIXES = {"c": 0.01, "centi": 0.01, "m": 0.001, "milli": 0.001}


def magnitudes_per_unit(rows: Rows, column: Column, header: Header) -> float:
    """As the column states it. Errors that are all whole numbers need a note, or are refused."""
    if stated := _PART.fullmatch(column.unit):
        return _factor(stated[1])
    if not _WHOLE.fullmatch(column.unit):
        raise FluxbrokerError(
            f"{rows.source}: {column.name} is in {column.unit[:40]!r}: give it in mag, cmag or mmag"
        )
    errors = {error for error in rows.numbers(column.name).tolist() if error > 0}
    if errors <= {1, *_PLACEHOLDERS} or any(error % 1 for error in errors):
        return 1.0
    notes = " ".join(line for line in header.notes if re.search(r"(?i)err|uncert|sigma", line))
    if len(factors := set(map(_factor, _PART.findall(notes)))) != 1:
        raise FluxbrokerError(
            f"{rows.source}: {column.name} has only whole numbers, which are hardly magnitudes. "
            "End its name with their unit: _cmag for hundredths, or _mmag for thousandths"
        )
    return factors.pop()


def _factor(prefix: str) -> float:
    return _PREFIXES.get(prefix.lower()) or float(prefix)
