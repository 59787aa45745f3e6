"""What the other brokers' downloads have in common, whichever the survey."""

import re

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Ints
from broker.context import fink
from broker.context.record import Context
from broker.tables.metadata import facts_in
from broker.tables.rows import Rows, column_name

_FINK_PREFIX = re.compile(r"^[idrfv]:")
_OWN_NAMES = {
    "objectid": "object_id",
    "ndiasources": "n_times_seen",
    "firstdiasourcemjdtai": "first_seen_mjd",
}
# A broker has dozens of flags, of pixels and of matched catalogues, and each version adds some.
OWN_FLAGS = r"(?!qual|phot|data|bad).+flag.*|.*status|infobits.*"
_NOT_FACTS = ["z"]  # a coordinate on the sphere, where a broker has one


def without_prefixes(rows: Rows) -> Rows:
    """Fink's API writes `i:jd` and `r:band`. Of two such with one name, the first stays."""
    names = [_FINK_PREFIX.sub("", name) for name in rows.frame.columns]
    frame = rows.frame.set_axis([_OWN_NAMES.get(name, name) for name in names], axis="columns")
    return Rows(rows.source, frame.loc[:, ~frame.columns.duplicated()])


def ids_in(rows: Rows, *columns: str) -> pd.Series | None:
    """In one object's download, the limits may lack the name."""
    column = rows.first_of(*columns)
    if column is None:
        return None
    is_named = rows.is_filled(column)
    if not is_named.any():
        return None
    if is_named.all() or rows.text(column)[is_named].nunique() > 1:
        return rows.ids(column)
    return Rows(rows.source, rows.frame[[column]].ffill().bfill()).ids(column)


def rows_by_object(ids: pd.Series | None, n_rows: int) -> list[Ints]:
    """The places of each object's rows."""
    return [np.arange(n_rows)] if ids is None else [*ids.groupby(ids.to_numpy()).indices.values()]


def broker_facts(rows: Rows, is_detection: Bools) -> pd.DataFrame:
    """From the detections: a limit has no position or score of its own."""
    rows = Rows(rows.source, rows.frame[is_detection].drop(columns=_NOT_FACTS, errors="ignore"))
    own, added = facts_in(rows), _finks_facts(rows)
    # Fink's current type outranks a column of the same name, and Rubin's own date outranks Fink's.
    facts = added.combine_first(own)
    if "first_seen_mjd" in own:
        facts["first_seen_mjd"] = own["first_seen_mjd"].combine_first(facts["first_seen_mjd"])
    return facts


def _finks_facts(rows: Rows) -> pd.DataFrame:
    """A table spells `xm.tns_type` as `xm_tns_type`, or leaves the record's name out."""
    cells: dict[str, object] = {}
    for field in fink.FIELDS:
        names = column_name(field.replace(".", "_")), column_name(field.rpartition(".")[2])
        if column := rows.first_of(*names):
            cells[field] = rows.text(column) if field in fink.TEXTS else rows.numbers(column)
    if not cells:
        return pd.DataFrame(index=rows.frame.index)
    added = pd.DataFrame(cells, rows.frame.index).to_dict("records")
    facts = map(fink.facts_in, added, rows.numbers_or_nan("distpsnr1"))
    return pd.DataFrame([Context.of(**one).known for one in facts], rows.frame.index)
