"""Tables with one row per object."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.context.angles import SEXAGESIMAL
from broker.context.record import (
    AGN,
    FACT_TYPES,
    FACTS,
    FROM_SURVEY,
    FROM_USER,
    PHOTOMETRIC,
    PLASTICC_FACTS,
    REDSHIFT_FACTS,
    SPECTROSCOPIC,
    STAR,
    Context,
)
from broker.photometry.times import JD_MINUS_MJD, TAI_MINUS_UTC_DAYS
from broker.tables.chunks import read_chunks
from broker.tables.containers import TableLike, place_of
from broker.tables.rows import Rows
from broker.tables.sheet import TEXT_COLUMNS, Header

_ONLY_PLASTICC_HAS = ("ddf", "ddf_bool", "distmod")
_CLUES = (*_ONLY_PLASTICC_HAS, "target", "true_target", "i")  # to what the other columns mean
# The columns that may give a redshift, best first. All but the survey's count as the user's own.
_EXACT_REDSHIFTS = (
    *("redshift", "z", "z_helio", "zhelio", "zhel", "z_spec", "zspec", "specz", "spec_z"),
    *("redshift_helio", "redshift_final", "hostgal_specz", "host_z"),
)
_SURVEYS_PHOTO_Z = "hostgal_photoz"
_PHOTO_ZS = ("photoz", "photo_z", "z_phot", "zphot")
_REDSHIFTS = (*_EXACT_REDSHIFTS, _SURVEYS_PHOTO_Z, *_PHOTO_ZS)
_OTHER_NAMES = {
    "ra": ("ra_deg", "raj2000", "meanra", "coord_ra"),
    "dec": ("dec_deg", "dej2000", "decj2000", "declination", "meandec", "coord_dec"),
    "mwebv": ("mw_ebv",),
    "template_flux_njy": ("template_njy",),
}
_CHOICES = {"known_kind": (STAR, AGN), "redshift_kind": (SPECTROSCOPIC, PHOTOMETRIC)}
IDS = (
    "object_id",
    "oid",
    "snid",
    "diaobjectid",
    "obj_id",
    "objid",
    "ztfid",
    "name",
    "object",
    "id",
)


class Contexts(Mapping[str, Context]):
    """Each object's context, by its id. Held as columns, since PLAsTiCC has millions."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._ids = frame.index
        self._columns = {name: frame[name].to_numpy() for name in frame.columns}

    def __getitem__(self, object_id: str) -> Context:
        row = self._ids.get_loc(object_id)
        return Context.of(**{name: values[row] for name, values in self._columns.items()})

    def __iter__(self) -> Iterator[str]:
        return map(str, self._ids)

    def __len__(self) -> int:
        return len(self._ids)


def read_contexts(table: TableLike) -> Contexts:
    """Only the columns of `Context` are read, so no truth of a simulation can leak through."""
    frames = (facts_in(rows).set_axis(rows.ids()) for rows in read_objects(table))
    return Contexts(one_row_per_object(frames, table))


def read_objects(table: TableLike, *columns: str) -> Iterator[Rows]:
    """The facts and these columns, with the ids in `object_id` whichever name they had."""
    wanted = {*columns, *METADATA_COLUMNS}
    for rows in read_chunks(table, IDS, wanted, (*TEXT_COLUMNS, *IDS)):
        column = rows.first_of(*IDS)
        if column is None:
            raise FluxbrokerError(f"{rows.source} has no object_id column")
        yield Rows(rows.source, rows.frame.rename(columns={column: "object_id"}))


def facts_in(rows: Rows) -> pd.DataFrame:
    """Under their own names, with NaN where a row has none."""
    if FACT_COLUMNS.isdisjoint(rows.frame.columns):
        return pd.DataFrame(index=rows.frame.index)
    is_plasticc = "hostgal_photoz" in rows and any(column in rows for column in _ONLY_PLASTICC_HAS)
    # PLAsTiCC's test objects mostly lack a spectrum. Beside other bands, z is a magnitude.
    has_truth = is_plasticc or ("hostgal_photoz" in rows and rows.first_of("target", "true_target"))
    unread = [*_EXACT_REDSHIFTS[1:]] if has_truth else ["z"] if "i" in rows else []
    rows = Rows(rows.source, rows.frame.drop(columns=unread, errors="ignore"))
    others = (name for name in FACTS if name not in REDSHIFT_FACTS)
    columns = {name: values for name in others if (values := _fact(rows, name)) is not None}
    frame = pd.DataFrame(columns | _redshift_facts(rows), index=rows.frame.index)
    return frame.assign(**PLASTICC_FACTS) if is_plasticc and "simulated" not in rows else frame


def facts_in_header(header: Header, source: str) -> dict[str, Any]:
    """A number may have its error or its unit after it."""
    wanted = [key for name in ("ra", "dec", "redshift", "mwebv") for key in _names_of(name)]
    wanted += [error for column in _REDSHIFTS for error in _errors_of(column)]
    cells: dict[str, str] = {}
    for key in filter(header.values.__contains__, wanted):
        if re.match(SEXAGESIMAL, header.values[key]):
            cells[key] = header.values[key]
        elif math.isfinite(header.number(key)):
            cells[key] = repr(header.number(key))
    if not cells:
        return {}
    return dict(facts_in(Rows(source, pd.DataFrame(cells, index=[1]))).iloc[0].dropna())


def _names_of(name: str) -> tuple[str, ...]:
    if name == "redshift":
        return _REDSHIFTS
    return name, *_OTHER_NAMES.get(name, ()), *FACTS[name].also_named


def _errors_of(column: str) -> tuple[str, ...]:
    return f"{column}_err", f"{column}err", f"{column}_error", f"e_{column}"


FACT_COLUMNS = {column for name in FACTS for column in _names_of(name)}
FACT_COLUMNS |= {error for column in _REDSHIFTS for error in _errors_of(column)}
METADATA_COLUMNS = {*FACT_COLUMNS, *_CLUES}
POSITION_COLUMNS = {*_names_of("ra"), *_names_of("dec")}


def _fact(rows: Rows, name: str) -> pd.Series | None:
    """From the first of its columns in which a row has a usable value."""
    columns = [_usable(rows, column, name) for column in _names_of(name) if column in rows]
    return (
        reduce(lambda first, other: first.where(first.notna(), other), columns) if columns else None
    )


def _usable(rows: Rows, column: str, name: str) -> pd.Series:
    codes, cells = pd.factorize(_cells(rows, column, name), use_na_sentinel=False)
    kind = object if FACT_TYPES[name] is str else float
    values = pd.Series(map(FACTS[name].usable, cells), dtype=kind).to_numpy()
    usable = pd.Series(values[codes], rows.frame.index, kind)
    if name in _CHOICES:
        is_given = rows.text(column).map(FACTS["known_as"].usable).notna()
        rows.refuse(is_given & usable.isna(), column, f"is neither {' nor '.join(_CHOICES[name])}")
    return usable


def _cells(rows: Rows, column: str, name: str) -> Iterable[Any]:
    kind = FACT_TYPES[name]
    if name in ("ra", "dec"):
        angles = Rows(rows.source, rows.frame[column].to_frame(name))
        return angles.degrees("ra" if name == "ra" else "dec")
    if column == "jdstarthist":
        return rows.numbers(column) - JD_MINUS_MJD + TAI_MINUS_UTC_DAYS
    if column == "drb":  # alerts from before there was one have exactly 0 for it
        scores: Iterable[Any] = pd.Series(rows.numbers(column)).replace(0.0, math.nan)
        return scores
    if kind is float:
        return rows.numbers(column)
    cells: Iterable[Any] = rows.flags(column) if kind is bool else rows.text(column)
    return cells


def _redshift_facts(rows: Rows) -> dict[str, pd.Series]:
    """A row's redshift, error, source and kind all go by its best column that has a value."""
    found: dict[str, pd.Series] = {}
    for column in filter(rows.__contains__, reversed(_REDSHIFTS)):
        own = _redshift_in(rows, column)
        is_given = own["redshift"].notna()
        found = {name: own[name].where(is_given, found.get(name)) for name in own}
    return found


def _redshift_in(rows: Rows, column: str) -> dict[str, pd.Series]:
    def everywhere(value: object) -> pd.Series:
        return pd.Series(value, rows.frame.index, float if isinstance(value, float) else object)

    def stated(name: str, otherwise: str | None) -> pd.Series:
        given = _fact(rows, name)
        return everywhere(otherwise) if given is None else given.where(given.notna(), otherwise)

    if column in _PHOTO_ZS:  # the user's whoever made it, and so rough to a model without errors
        source, kind = everywhere(FROM_USER), everywhere(PHOTOMETRIC)
    elif column == _SURVEYS_PHOTO_Z:
        source, kind = stated("redshift_source", FROM_SURVEY), everywhere(PHOTOMETRIC)
    else:
        source = stated("redshift_source", FROM_USER)
        kind = stated("redshift_kind", SPECTROSCOPIC if "spec" in column else None)
    error = rows.first_of(*_errors_of(column))
    return {
        "redshift": _usable(rows, column, "redshift"),
        "redshift_err": _usable(rows, error, "redshift_err") if error else everywhere(math.nan),
        "redshift_source": source,
        "redshift_kind": kind,
    }


def one_row_per_object(frames: Iterable[pd.DataFrame], table: TableLike) -> pd.DataFrame:
    """Join chunks indexed by object id. A repeated row is fine; a contradicting one is not."""
    source = place_of(table)
    parts = [frame for frame in frames if len(frame)]
    if not parts:
        raise FluxbrokerError(f"{source} has a header but no rows")
    frame = pd.concat(parts).rename_axis("object_id").reset_index().drop_duplicates()
    repeated = frame["object_id"][frame["object_id"].duplicated()]
    if len(repeated):
        raise FluxbrokerError(f"{source} gives object {repeated.iloc[0]} two different rows")
    return frame.set_index("object_id")
