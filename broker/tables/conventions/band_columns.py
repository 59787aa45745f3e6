"""The names of columns in a table that has a value and an error for each band.

A name joins a band to words for its role, as in `g`, `gerr`, `e_Bmag` or `flux_ztfr_uJy`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from broker.photometry.bands import find_band
from broker.photometry.units import JANSKY

VALUE, ERROR, LIMIT, FLAGGED = "value", "error", "limit", "flagged"
LONGEST_NAME = 50

_ROLES = {
    **dict.fromkeys(("error", "err", "uncertainty", "unc", "sigma", "sig", "e", "d"), ERROR),
    **dict.fromkeys(("upperlimit", "upper_limit", "limit", "lim", "l"), LIMIT),
    FLAGGED: FLAGGED,
}
_KINDS = {"magnitude": "mag", "mag": "mag", "flux": "flux", "fnu": "flux"}
_UNITS = (r"(?:n|u|µ|μ|m|micro)?jy", "mmag", "cmag", "ab", "vega")
_WORD = re.compile("|".join((*_UNITS, *_KINDS, *_ROLES)))
_WORDS = re.compile(rf"[\s_-]*(?:(?:{_WORD.pattern})[\s_-]*)*")
_BRACKETED = re.compile(r"(.+?)[\s_]*[(\[](.+)[)\]]")
_REPEAT = re.compile(r"\.\d+$")  # as pandas numbers the columns that share a name


class BandColumn(NamedTuple):
    name: str
    band: str  # as it is spelt there, or empty for an error that follows its value
    role: str
    kind: str  # "mag", "flux", or empty if the name doesn't say
    unit: str


def without_number(name: str) -> str:
    return _REPEAT.sub("", name)


def _is_band(text: str) -> bool:
    """In any letter case, since a header is first looked for in small letters."""
    return bool(find_band(text) or find_band(text.capitalize()))


@lru_cache(maxsize=4096)
def _parsed(name: str) -> BandColumn | None:
    """With the longest band that leaves only known words before and after it."""
    bracketed = _BRACKETED.fullmatch(text := without_number(name))
    text, unit = bracketed.groups() if bracketed else (text, "")
    if len(text) > LONGEST_NAME or text.lower() == "zp":
        return None
    lower, places = text.lower(), range(len(text) + 1)
    starts = [i for i in places if _WORDS.fullmatch(lower[:i])]
    stops = [i for i in places if _WORDS.fullmatch(lower[i:])]
    spans = [(0, 0)] if 0 in stops else []
    spans += sorted(
        ((i, j) for i in starts for j in stops if i < j and _is_band(text[i:j])),
        key=lambda span: span[0] - span[1],
    )
    for start, stop in spans[:1]:
        words = _WORD.findall(f"{lower[:start]} {lower[stop:]}")
        roles = [_ROLES[word] for word in words if word in _ROLES]
        unit = unit or next((w for w in words if w not in _ROLES and w not in _KINDS), "")
        kind = next((_KINDS[word] for word in words if word in _KINDS), "")
        if len(roles) < 2:  # unlike `dec`, which is no error of the band c
            kind = "flux" if JANSKY.fullmatch(unit) else kind
            return BandColumn(name, text[start:stop].strip(" _-"), [*roles, VALUE][0], kind, unit)
    return None


def by_band(names: Iterable[str]) -> dict[str, list[BandColumn]]:
    """The columns of each band that has both a value and an error."""
    found: dict[str, list[BandColumn]] = defaultdict(list)
    before = None
    for column in map(_parsed, names):
        if column and not column.band and column.role == ERROR and before and before.role == VALUE:
            column = column._replace(band=before.band)
        if column and column.band:
            found[column.band].append(column)
        before = column
    return {band: own for band, own in found.items() if {VALUE, ERROR} <= {c.role for c in own}}


def values_among(names: Iterable[str]) -> list[BandColumn]:
    """The columns whose names are those of a band's values, with or without errors."""
    return [c for c in map(_parsed, names) if c and c.band and c.role == VALUE]


def numbered(cells: Iterable[str]) -> list[str]:
    """Papers head each band's error alike."""
    seen: Counter[str] = Counter()
    names = []
    for cell in cells:
        column = _parsed(cell)
        is_repeat = seen[cell] and column and not column.band
        names.append(f"{cell}.{seen[cell]}" if is_repeat else cell)
        seen[cell] += 1
    return names
