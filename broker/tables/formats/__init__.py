"""What a table's columns mean. Each format has a module here, and knows its own tables."""

from dataclasses import replace
from importlib import import_module

from broker.context.angles import SEXAGESIMAL
from broker.tables.conventions import flags
from broker.tables.formats import plain, plasticc, wide
from broker.tables.metadata import POSITION_COLUMNS
from broker.tables.rows import Rows
from broker.tables.sheet import Header, Measured, Reader

# In the order in which they are tried. They are imported only then, so a plain table starts sooner.
_SERVICES = (
    "ztf_forced",
    "atlas",
    "snana",
    "lasair_table",
    "rubin_alerts",
    "ztf_alerts",
    "ztf_release",
)


def reader_for(rows: Rows, header: Header) -> Reader:
    """By a table's first rows."""
    header.check_degrees(_decimal_positions(rows, header), rows.source)
    if wide.is_wide(rows):
        return wide.reader_for(rows, header, reader_for)
    reader = (
        _service_reader(rows, header)
        or plasticc.reader_for(rows, header)
        or plain.reader_for(rows, header)
    )
    return _with_flags(reader, flags.flags_among(rows.frame.columns, reader.own_flags))


def _decimal_positions(rows: Rows, header: Header) -> list[str]:
    """A sexagesimal right ascension is rightly in hours."""
    names = filter(rows.__contains__, POSITION_COLUMNS & header.units.keys())
    return [name for name in names if not rows.text(name).str.contains(SEXAGESIMAL).any()]


def _with_flags(reader: Reader, names: list[str]) -> Reader:
    """A user may add a column of flags to any format."""

    def read(rows: Rows) -> Measured:
        measured = reader.read(rows)
        return measured._replace(flagged=measured.flagged | flags.flagged_by(rows, names))

    return replace(reader, read=read, unread=[n for n in reader.unread if n not in names])


def _service_reader(rows: Rows, header: Header) -> Reader | None:
    names = set(rows.frame.columns)
    if names >= {"band", "flux", "flux_err"} or names >= {"band", "mag", "mag_err"}:
        return None  # the plain table, with some of a service's columns left in it
    from broker.tables.formats.brokers import without_prefixes

    bare = without_prefixes(rows)
    readers = (import_module(f"{__name__}.{name}").reader_for(bare, header) for name in _SERVICES)
    reader: Reader | None = next(filter(None, readers), None)
    if reader is None:
        return None
    return replace(reader, read=lambda rows: reader.read(without_prefixes(rows)))
