"""Find the header of delimited text, among its titles, notes and units."""

import csv
import itertools
import re
from typing import NamedTuple

from broker.tables.rows import column_name
from broker.tables.sheet import Sought

SPACES = r"\s+"
SEPARATORS = (",", ";", "\t", "|", SPACES)

_NUMBER = re.compile(r"\s*[-+−<>]?\.?\d(?![\d.]* ?mag)")  # unlike the unit 0.01 mag
_RULE = re.compile(r"[-=\s,;|:+]*[-=]{2}[-=\s,;|:+]*")
_SALT_COLUMN = re.compile(r"#\s*(\w+)\s*:?\s*")


class HeaderLine(NamedTuple):
    place: int  # among the lines
    separator: str
    cells: list[str]


def cells_of(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return line.lstrip("# ").split()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _rows_below(lines: list[str], index: int) -> list[tuple[int, str]]:
    """The next two lines that are neither blank nor comments."""
    rest = ((i, lines[i]) for i in range(index + 1, len(lines)))
    rows = ((i, line) for i, line in rest if line.strip(" \t\n,;|") and not line.startswith("#"))
    return [*itertools.islice(rows, 2)]


def find_header(lines: list[str], sought: Sought) -> HeaderLine | None:
    """The line that is most like the sought header, and the first of equals."""
    best, best_rank = _salt_header(lines, sought), (False, 0, False)
    if best:
        return best
    for index, line in enumerate(lines):
        for separator in SEPARATORS:
            cells = cells_of(line, separator)
            if likeness := sought.likeness([*map(column_name, cells)]):
                header = HeaderLine(index, separator, cells)
                rank = (not _is_prose(header, lines), likeness, not line.startswith("#"))
                if rank > best_rank:
                    best, best_rank = header, rank
        is_sure = best_rank >= (True, sought.sure_likeness)
        if best and is_sure and best.place < index and _is_row(line, best):
            break
    return best and _with_separator_of_rows(best, lines)


def _is_prose(header: HeaderLine, lines: list[str]) -> bool:
    """A title can name the columns too, but its words don't line up with the rows."""
    below = _rows_below(lines, header.place)[:1]
    is_ragged = any(len(row.split()) != len(header.cells) for _, row in below)
    return sum(map(bool, header.cells)) < 2 or (header.separator == SPACES and is_ragged)


def _is_row(line: str, header: HeaderLine) -> bool:
    cells = cells_of(line, header.separator)
    return line[0] != "#" and len(cells) == len(header.cells) and any(map(_NUMBER.match, cells))


def _salt_header(lines: list[str], sought: Sought) -> HeaderLine | None:
    """SALT's files, which sncosmo writes too, name a column on each line, down to `#end :`."""
    named = [(i, m[1]) for i, line in enumerate(lines) if (m := _SALT_COLUMN.fullmatch(line))]
    cells = [name for _, name in named[:-1]]
    is_salt = named and named[-1][1] == "end" and sought.likeness([*map(column_name, cells)])
    return HeaderLine(named[-1][0], SPACES, cells) if is_salt else None


def _with_separator_of_rows(header: HeaderLine, lines: list[str]) -> HeaderLine:
    """ZTF's forced photometry has commas in its header, and spaces in its rows."""
    for _, row in _rows_below(lines, header.place)[:1]:
        if len(row.split()) == len(header.cells) > len(cells_of(row, header.separator)) + 2:
            return header._replace(separator=SPACES)
    return header


def units_below(
    header: HeaderLine, lines: list[str], *, rows_have_numbers: bool
) -> tuple[dict[str, str], int]:
    """The units by column, and the index of the last line of names, units and dashes."""
    names, last = [*map(column_name, header.cells)], header.place
    units: dict[str, str] = {}
    below = _rows_below(lines, header.place)
    rule = max((index for index, line in below if _RULE.fullmatch(line)), default=0)
    for index, line in below:
        cells = cells_of(line, header.separator)
        is_unfinished = line.count('"') % 2  # its numbers may be on the next line
        is_row = not rows_have_numbers or is_unfinished or any(map(_NUMBER.match, cells))
        if index > rule and (is_row or [*map(column_name, cells)] == names):
            break
        if header.separator != SPACES or len(cells) == len(names):
            stated = zip(names, (cell.strip(" ()[]") for cell in cells), strict=False)
            units |= {name: unit for name, unit in stated if unit.strip("-:=")}
        last = index
    return units, last
