"""Which of a catalogue's columns are its light curves, and which say what is known of an object."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd
import pyarrow as pa

from broker.archive.suffixes import Suffixes
from broker.base.errors import FluxbrokerError
from broker.tables import formats
from broker.tables.conventions import flags
from broker.tables.conventions.columns import LIGHT_CURVES, by_role, role_of
from broker.tables.formats import brokers, rubin_alerts, ztf_release
from broker.tables.metadata import FACT_COLUMNS, IDS, METADATA_COLUMNS, POSITION_COLUMNS
from broker.tables.rows import column_name
from broker.tables.sheet import Header, rows_of

# What an object's own column may say of all its points.
_SHARED_ROLES = ("band", "zp", "system", "unit")
# In these tables of Rubin's data releases, psfFlux is the whole flux, with the host's light in it.
# In the DiaForcedSource of its alerts, it is the difference.
_RUBIN_FORCED = re.compile(r"(?i)(?<!dia)(?<!dia_)forced_?source")
# Rubin's objectId is that of a galaxy or star that it was matched with.
_IDS = ("diaobjectid", *IDS)


@dataclass(frozen=True)
class Field:
    """A column of points, or of facts."""

    name: str  # as the formats know it
    stored_as: str


@dataclass(frozen=True)
class Nest:
    """A table of points, of which each object holds its own rows."""

    name: str
    # A nested column is a struct of lists or a list of structs. Older catalogues have plain lists.
    shape: Literal["struct", "list", "columns"]
    fields: tuple[Field, ...]
    suffix: str = ""  # of the catalogue that it came from, in a cross-match
    shared: tuple[Field, ...] = ()  # the object's columns that apply to each of its points

    @property
    def paths(self) -> list[str]:
        """What to read of a Parquet file."""
        if self.shape == "list":
            return [self.name]
        prefix = f"{self.name}." if self.shape == "struct" else ""
        return [prefix + field.stored_as for field in self.fields]


@dataclass(frozen=True)
class Layout:
    id: str | None
    ra: str
    dec: str
    facts: tuple[Field, ...]  # the position of the light curves, and columns such as a redshift
    nests: tuple[Nest, ...]

    @property
    def kept(self) -> list[str]:
        """The columns that go into the output as they are. Its own `object_id` is text."""
        return [name for name in (self.id, self.ra, self.dec) if name and name != "object_id"]

    @property
    def paths(self) -> list[str]:
        shared = (field for nest in self.nests for field in nest.shared)
        own = [self.id, self.ra, self.dec, *(field.stored_as for field in (*self.facts, *shared))]
        nested = [path for nest in self.nests for path in nest.paths]
        return list(dict.fromkeys([*filter(None, own), *nested]))


def layout_of(
    schema: pa.Schema, ra: str, dec: str, flux_unit: str | None, source: str, name: str = ""
) -> Layout:
    """Raises if the columns alone show that the light curves cannot be read.

    `source` is for messages, and `name` is the catalogue's own.
    """
    plain = [field.name for field in schema if not pa.types.is_nested(field.type)]
    if missing := [column for column in (ra, dec) if column not in plain]:
        raise FluxbrokerError(f"{source} lacks its position: load the column {missing[0]} too")
    suffixes = Suffixes.of(plain, ra, dec, name)
    candidates = (_as_light_curve(nest, plain, suffixes) for nest in _nests_in(schema, suffixes))
    nests = tuple(filter(None, candidates))
    if not nests:
        raise FluxbrokerError(
            f"{source} has no nested light curves: it needs a row for each object, and in it "
            "lists of times, bands, and fluxes or magnitudes. LSDB's `join_nested` makes such "
            "a catalogue from one of objects and one of sources"
        )
    for nest in nests:
        _check_readable(nest, flux_unit, f"{source}: {nest.name}")
    # In a cross-match, the id and position are those of the catalogue that has the light curves.
    own = _named(plain, suffixes, nests[0].suffix)
    position = {"ra": ra, "dec": dec}
    if suffixes.of_column(ra) != nests[0].suffix and position.keys() <= own.keys():
        position = {angle: own[angle] for angle in position}
    named = {column_name(suffixes.removed_from(column)): column for column in plain[::-1]} | own
    facts = {fact: named[fact] for fact in named if fact in METADATA_COLUMNS - POSITION_COLUMNS}
    ids = (columns[one] for columns in (own, named) for one in _IDS if one in columns)
    return Layout(
        id=next(ids, None),
        ra=ra,
        dec=dec,
        facts=tuple(Field(*pair) for pair in (position | facts).items()),
        nests=nests,
    )


def _named(columns: list[str], suffixes: Suffixes, suffix: str) -> dict[str, str]:
    """Those that have this suffix or none, by their names without it."""
    own = (column for column in columns if suffixes.of_column(column) in ("", suffix))
    return {column_name(suffixes.removed_from(column)): column for column in own}


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _nests_in(schema: pa.Schema, suffixes: Suffixes) -> Iterator[Nest]:
    lists = defaultdict(list)
    for column in schema:
        name, suffix = suffixes.removed_from(column.name), suffixes.of_column(column.name)
        if pa.types.is_struct(column.type):
            names = [field.name for field in column.type if _is_list(field.type)]
            yield Nest(column.name, "struct", _fields(names, name), suffix)
        elif _is_list(column.type) and pa.types.is_struct(column.type.value_type):
            names = [field.name for field in column.type.value_type]
            yield Nest(column.name, "list", _fields(names, name), suffix)
        elif _is_list(column.type):
            lists[suffix].append(name)
    for suffix, names in lists.items():
        yield from _nests_of_lists(names, suffix)


def _nests_of_lists(names: list[str], suffix: str) -> Iterator[Nest]:
    """They are one table, or else several with a prefix each, as in `lc_mjd` and `nondet_mjd`."""
    if "time" in by_role(map(column_name, names)):
        yield Nest(f"the lists{suffix}", "columns", _fields(names, "", suffix), suffix)
        return
    by_prefix = defaultdict(list)
    for name in names:
        by_prefix[name.partition("_")[0]].append(name)
    for prefix, own in by_prefix.items():
        yield Nest(prefix + suffix, "columns", _fields(own, prefix, suffix), suffix)


def _fields(names: list[str], nest: str, suffix: str = "") -> tuple[Field, ...]:
    prefix = f"{nest}_" if all(name.startswith(f"{nest}_") for name in names) else ""
    return tuple(Field(column_name(name.removeprefix(prefix)), name + suffix) for name in names)


def _as_light_curve(nest: Nest, plain: list[str], suffixes: Suffixes) -> Nest | None:
    """With only the fields that are read. A table without times and bands is something else."""
    names = [field.name for field in nest.fields]
    roles = {_role(name) for name in names}
    lacking = set(_SHARED_ROLES) - roles
    own = _named(plain, suffixes, nest.suffix)
    shared = tuple(Field(name, column) for name, column in own.items() if _role(name) in lacking)
    if not {"time", "band"} <= roles | {_role(field.name) for field in shared}:
        return None
    # The catalogue's row says whose the points are, and where they are.
    wanted = {name for name in names if role_of(name) != "id"} - POSITION_COLUMNS
    if "midpointmjdtai" in names and {"psfflux", "psfdiffflux"} & wanted:
        added = flags.flags_among(names, brokers.OWN_FLAGS)
        wanted &= {*rubin_alerts.COLUMNS, *FACT_COLUMNS, *added, "visit"}  # of about a hundred
    fields = tuple(field for field in nest.fields if field.name in wanted)
    return replace(nest, fields=fields, shared=shared)


def _role(name: str) -> str | None:
    return "band" if name == ztf_release.BAND else role_of(name)


def _check_readable(nest: Nest, flux_unit: str | None, source: str) -> None:
    names = [field.name for field in nest.fields]
    if _RUBIN_FORCED.search(nest.name) and "psfflux" in names and "psfdiffflux" not in names:
        raise rubin_alerts.only_whole_fluxes(source)
    columns = ["object_id", *names, *(field.name for field in nest.shared)]
    example = rows_of(pd.DataFrame(1, index=[0], columns=columns), source, LIGHT_CURVES)
    formats.reader_for(example, Header(told_flux_unit=flux_unit))
