"""Delimited text: find a light curve's header among titles and notes, and read on from there."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from broker.tables.conventions.columns import by_role, count_essentials, role_of
from broker.tables.delimited import (
    MAX_LINES_ABOVE_HEADER,
    SEPARATORS,
    SPACES,
    TEXT_COLUMNS,
    Columns,
    blocks_of,
    cells_of,
    column_name,
    column_names,
    first_lines,
)
from broker.tables.opening import NotLightCurves, Stream
from broker.tables.sheet import Header, Sheet, values_in

LEAST_ESSENTIALS, SURE_ESSENTIALS = 3, 4
_NUMBER = re.compile(r"\s*[-+−<>]?\.?\d")
_SALT_COLUMN = re.compile(r"#\s*(\w+)\s*:?\s*")


class _Candidate(NamedTuple):
    """Compared in this order, so the best is the greatest."""

    n_essentials: int
    is_no_comment: bool
    minus_line: int
    separator: str
    cells: list[str]


class _Resumed(io.TextIOBase):
    """Lines that were read ahead, and then the rest. A pipe cannot go back."""

    def __init__(self, lines: list[str], rest: io.TextIOBase) -> None:
        self._ahead, self._rest = io.StringIO("".join(lines)), rest

    def read(self, size: int | None = -1, /) -> str:
        start = self._ahead.read(size)
        return start + self._rest.read(size - len(start) if size and size > 0 else -1)

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self._ahead.readline(size) or self._rest.readline(size)


def sheets(stream: Stream, path: Path) -> Iterator[Sheet]:
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        yield _sheet(text, path)


def _sheet(text: io.TextIOWrapper, path: Path) -> Sheet:
    lines = list(first_lines(text, str(path)))
    found = _salt_header(lines) or _header(lines, path)
    n_above = -found.minus_line
    names = column_names(found.cells, str(path))
    below = [(n, line) for n, line in enumerate(lines) if n > n_above and _has_cells(line)]
    separator = _separator(found, below[0][1]) if below else found.separator
    units: dict[str, str] = {}
    n_read = n_above + 1
    for number, line in below[:2]:  # units, and a rule of dashes
        cells = cells_of(line, separator)
        if any(map(_NUMBER.match, cells)) or [*map(column_name, cells)] == names:
            break
        stated = (cell.strip(" ()[]") for cell in cells)
        if separator != SPACES or len(cells) == len(names):
            units |= {n: unit for n, unit in zip(names, stated, strict=False) if unit.strip("-:")}
        n_read = number + 1
    roles = by_role(names)
    key = (roles.get("id") or roles.get("time") or next(iter(roles.values()))).name
    texts = [*TEXT_COLUMNS, "procstatus", *(name for name in names if role_of(name) == "id")]
    rest = _Resumed(lines[n_read:], text)
    blocks = blocks_of(rest, str(path), n_read, separator, names, Columns((key,), texts))
    notes = (*lines[:n_above], *(line for line in lines[n_above + 1 :] if line.startswith("#")))
    return Sheet("text", blocks, Header(values_in(notes), units, notes))


def _has_cells(line: str) -> bool:
    return bool(line.strip(" \t\n,;|")) and not line.startswith("#")


def _header(lines: list[str], path: Path) -> _Candidate:
    best = _Candidate(0, False, 0, "", [])
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            cells = cells_of(line, separator)
            n_essentials = count_essentials(map(column_name, cells))
            own = _Candidate(n_essentials, not line.startswith("#"), -number, separator, cells)
            best = own if own[:3] > best[:3] else best
        # A title can name the columns too, but then no row follows it.
        following = cells_of("".join(lines[number + 1 : number + 2]), best.separator or ",")
        is_sure = best.minus_line == -number and best.n_essentials >= SURE_ESSENTIALS
        if is_sure and any(map(_NUMBER.match, following)):
            break
    if best.n_essentials < LEAST_ESSENTIALS:
        raise NotLightCurves(
            f"{path} has no header with a time, a band and a flux or magnitude "
            f"in its first {MAX_LINES_ABOVE_HEADER} lines"
        )
    return best


def _salt_header(lines: list[str]) -> _Candidate | None:
    """SALT's files, which sncosmo writes too, name a column on each line, down to `#end :`."""
    named = [(n, m[1]) for n, line in enumerate(lines) if (m := _SALT_COLUMN.fullmatch(line))]
    if not named or named[-1][1] != "end":
        return None
    cells = [name for _, name in named[:-1]]
    n_essentials = count_essentials(map(column_name, cells))
    return _Candidate(n_essentials, False, -named[-1][0], SPACES, cells) if n_essentials else None


def _separator(header: _Candidate, first_row: str) -> str:
    """ZTF's forced photometry has commas in its header, and spaces in its rows."""
    n_cells = len(header.cells)
    is_spaced = len(first_row.split()) == n_cells > len(cells_of(first_row, header.separator)) + 2
    return SPACES if is_spaced else header.separator
