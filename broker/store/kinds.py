"""The probabilities of kinds, in a column each: as JSON they would take four times the room."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from broker.store import provenances
from broker.store.tables import KIND_COLUMNS, classifications

_c = classifications.c
_COLUMN_IN_ANY_CASE = {name.lower(): column for name, column in KIND_COLUMNS.items()}
_NAMED = [part for name, column in KIND_COLUMNS.items() for part in (name, _c[column])]

# An answer's, by name.
KINDS = (
    sa.func.jsonb_strip_nulls(sa.func.jsonb_build_object(*_NAMED))
    .op("||", return_type=JSONB)(sa.func.coalesce(_c.more_kinds, sa.text("'{}'")))
    .label("kinds")
)
# All that is stored of an answer, with its kinds as one value and its provenance in words.
_RESHAPED = (*KIND_COLUMNS.values(), "more_kinds", "provenance")
ANSWER_COLUMNS = [*(col for col in _c if col.name not in _RESHAPED), KINDS, *provenances.COLUMNS]


def _more(kinds: Mapping[str, float]) -> dict[str, float] | None:
    """Those that have no column."""
    if kinds.keys() <= KIND_COLUMNS.keys():
        return None
    return {name: share for name, share in kinds.items() if name not in KIND_COLUMNS}


def columns(kinds: Sequence[Mapping[str, float]]) -> dict[str, list[Any]]:
    """From the kinds of each answer."""
    own = {column: [one.get(name) for one in kinds] for name, column in KIND_COLUMNS.items()}
    return own | {"more_kinds": list(map(_more, kinds))}


def cells_to_search(facts: Mapping[str, Any]) -> dict[str, Any]:
    """A user's model may have as a class what the default has as a kind. One search finds both."""
    cells = dict(zip(KIND_COLUMNS.values(), map(facts["kinds"].get, KIND_COLUMNS), strict=True))
    for name, share in (facts["probabilities"] or {}).items():
        if column := _COLUMN_IN_ANY_CASE.get(name.lower()):
            cells[column] = share
    return cells | {"more_kinds": _more(facts["kinds"])}
