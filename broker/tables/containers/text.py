"""Delimited text as people and spreadsheets save it, in blocks of bounded size."""

import io
import itertools
import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.tables.containers.text_header import find_header, units_below
from broker.tables.opening import NotSought
from broker.tables.rows import COMMENT, RISKY_START, Rows, distinct, tidy
from broker.tables.sheet import Block, Header, Sheet, Sought, check_cells, values_in

BLOCK_CHARS = 3_000_000
MAX_LINE_CHARS = 100_000
# The header must be within both. VizieR writes a line for each column above it.
HEAD_LINES, HEAD_CHARS = 1_000, 250_000

_GUARD = f"^'{RISKY_START}"  # the apostrophe that our own exports put before such text
_GROUPED = re.compile(r"(?<![\w.])[1-9]\d{0,2}(\.\d{3})+(?![\w.])")
_DECIMAL_POINT = re.compile(r"(?<![\w.])(0\.\d+|\d{4,}\.\d+|\d*\.(\d\d?|\d{4,}))(?![\w.])")
_COMMENT = re.compile(f"^{COMMENT}", re.MULTILINE)


class _Layout(NamedTuple):
    source: str
    separator: str
    names: list[str]
    key: str
    texts: list[str]


def sheet(text: IO[str], source: str, sought: Sought) -> Sheet:
    lines = io.StringIO(_whole_lines(text, HEAD_CHARS, source)).readlines()
    head = lines[:HEAD_LINES]
    if (found := find_header(head, sought)) is None:
        raise NotSought(
            f"{source} has no header with {sought.described} in its first {HEAD_LINES:,} lines"
        )
    names = distinct(sought.names_of(found.cells), source, sought.wanted)
    key, texts = sought.key_of(names), [*filter(sought.is_text, names)]
    units, last = units_below(found, head, rows_have_numbers=key not in texts)
    notes = (*head[: found.place], *(line for line in head[found.place + 1 :] if line[0] == "#"))
    layout = _Layout(source, found.separator, names, key, texts)
    blocks = _blocks("".join(lines[last + 1 :]), text, last + 2, layout)
    return Sheet("text", blocks, Header(values_in(notes), units, notes))


def _whole_lines(text: IO[str], n_chars: int, source: str) -> str:
    start, rest = text.read(n_chars), text.readline(MAX_LINE_CHARS)
    if len(start) - start.rfind("\n") + len(rest) > MAX_LINE_CHARS:
        raise FluxbrokerError(f"{source} has a line of over {MAX_LINE_CHARS:,} characters")
    return start + rest


def _blocks(ahead: str, text: IO[str], line: int, layout: _Layout) -> Iterator[Block]:
    """What was read `ahead` starts at that line, and the text follows it."""
    while block := ahead + _whole_lines(text, BLOCK_CHARS, layout.source):
        if '"' in block and block.count('"') % 2:  # a quoted cell may run over several lines
            for more in itertools.islice(iter(lambda: text.readline(MAX_LINE_CHARS), ""), 100):
                block += more
                if more.count('"') % 2:
                    break
        check_cells(block.count("\n"), len(layout.names), layout.source)
        yield partial(_parse, block, line, layout)
        ahead, line = "", line + block.count("\n")


def _without_thousands_points(block: str, line: int, layout: _Layout) -> str:
    """Where commas mark decimals, 2.005 may be two thousand and five. Alone it would pass for 2."""
    if ('"' if layout.separator == "," else ",") not in block:
        return block
    edge = r'"\n' if layout.separator == "," else r'"\s;|'
    has_decimal_comma = re.search(rf"[{edge}][-+]?[\d.]+,(\d\d?|\d{{4,}})[{edge}]", f"\n{block}\n")
    if not has_decimal_comma or _DECIMAL_POINT.search(block):
        return block
    if not (first := _GROUPED.search(block)):
        return block
    if not re.search(r"\d\.\d{3},\d", block):
        line += block.count("\n", 0, first.start())
        raise FluxbrokerError(
            f"{layout.source}, line {line}: {first[0]!r} is ambiguous among decimal commas: its "
            "point could mark decimals or thousands; save it as 1234.5"
        )
    return _GROUPED.sub(lambda number: number[0].replace(".", ""), block)


def _parse(block: str, line: int, layout: _Layout) -> Rows:
    source, block = layout.source, _without_thousands_points(block, line, layout)

    def too_long(number: int) -> FluxbrokerError:
        return FluxbrokerError(f"{source}, line {number}: the row has more cells than the header")

    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.BytesIO((_COMMENT.sub("", block) if "#" in block else block).encode()),
                sep=layout.separator,
                names=[*layout.names, "#spare"],  # which catches rows with a cell too many
                index_col=False,
                dtype=dict.fromkeys(layout.texts, object),
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                float_precision="round_trip",
                low_memory=False,
            )
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise too_long(line + int(found[1]) - 1) from None
        raise FluxbrokerError(
            f"{source} has a broken row from line {line} on: {str(error).strip()}"
        ) from None
    rows = tidy(source, frame.set_axis(frame.index + line), layout.key)
    if "'" in block:
        rows = Rows(source, rows.frame.replace(dict.fromkeys(layout.texts, _GUARD), "", regex=True))
    if (extra := rows.text("#spare") != "").any():
        raise too_long(extra.idxmax())
    return rows
