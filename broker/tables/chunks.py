"""Some columns of a table with a row for each object, in chunks of bounded size."""

from collections.abc import Callable, Collection, Iterator

from broker.base.errors import FluxbrokerError
from broker.tables.containers import OnProgress, TableLike, place_of, sheets_of
from broker.tables.rows import Rows, column_name
from broker.tables.sheet import Sought

__all__ = ["OnProgress", "Rows", "column_name", "read_chunks"]


def read_chunks(
    table: TableLike,
    keys: tuple[str, ...],
    wanted: Collection[str],
    texts: Collection[str] = (),
    check_size: Callable[[int], None] | None = None,
    on_progress: OnProgress | None = None,
) -> Iterator[Rows]:
    """The header has one of `keys`. `check_size` gets the number of rows, where a file says it."""
    known = {*keys, *wanted}
    sought = Sought(
        described=f"a column named {' or '.join(keys)}",
        likeness=lambda names: len(known & {*names}) if {*keys} & {*names} else 0,
        sure_likeness=2,
        key_of=lambda names: next(key for key in keys if key in names),
        is_text=texts.__contains__,
        wanted=known,
    )
    for place, sheet in sheets_of(table, sought, on_progress):
        if place != place_of(table):
            raise FluxbrokerError(f"{table} holds several files: unpack it, and give one")
        sheet.header.check_degrees(known, place)
        if check_size and sheet.n_rows:
            check_size(sheet.n_rows)
        yield from filter(len, (block() for block in sheet.blocks))
