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
LEAST_REGULAR_CHARS = 200_000  # of a block for which loading Arrow's parser pays
MAX_LINE_CHARS = 100_000
# The header must be within both. VizieR writes a line for each column above it.
HEAD_LINES, HEAD_CHARS = 1_000, 250_000

_SPARE = "#spare"  # a last column, which catches rows with a cell too many
_IRREGULAR = ('"', "#", " ", "\0", "0x", "0X")  # Arrow takes the last two for a number's start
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
    block = _without_thousands_points(block, line, layout)
    frame = _regular_frame(block, layout)
    if frame is None:
        frame = _any_frame(block, line, layout)
    rows = tidy(layout.source, frame.set_axis(frame.index + line), layout.key)
    if "'" in block:
        unguarded = rows.frame.replace(dict.fromkeys(layout.texts, _GUARD), "", regex=True)
        rows = Rows(layout.source, unguarded)
    if (extra := rows.is_filled(_SPARE)).any():
        raise _too_long(extra.idxmax(), layout)
    return rows


def _too_long(line: int, layout: _Layout) -> FluxbrokerError:
    return FluxbrokerError(f"{layout.source}, line {line}: the row has more cells than the header")


def _regular_frame(block: str, layout: _Layout) -> pd.DataFrame | None:
    """Parse a large block as programs write it, five times as fast as pandas does.

    Returns None for any other, and for any that pandas might read in another way.
    """
    is_large = len(block) >= LEAST_REGULAR_CHARS and len(layout.separator) == 1
    # One character is found far sooner than two.
    if not is_large or any(mark[-1] in block and mark in block for mark in _IRREGULAR):
        return None
    import pyarrow as pa
    from pyarrow import csv

    try:
        table = csv.read_csv(
            pa.py_buffer(block.encode()),
            csv.ReadOptions(column_names=layout.names, use_threads=False),
            csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(layout.texts, pa.string()),
                null_values=[""],
                true_values=["True", "TRUE", "true"],  # and not 1, as in pandas
                false_values=["False", "FALSE", "false"],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    frame = table.to_pandas(use_threads=False)
    for name, cells in zip(layout.names, table.columns, strict=True):
        if cells.type == pa.float64():  # which may have been spelt `nan`, or be an id's many digits
            if (frame[name].abs() < 2**53).sum() + cells.null_count < len(frame):
                return None
        elif cells.type not in (pa.int64(), pa.string(), pa.bool_(), pa.null()):  # such as dates
            return None
    return frame.assign(**{_SPARE: float("nan")})


def _any_frame(block: str, line: int, layout: _Layout) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
            return pd.read_csv(
                io.BytesIO((_COMMENT.sub("", block) if "#" in block else block).encode()),
                sep=layout.separator,
                names=[*layout.names, _SPARE],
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
            raise _too_long(line + int(found[1]) - 1, layout) from None
        raise FluxbrokerError(
            f"{layout.source} has a broken row from line {line} on: {str(error).strip()}"
        ) from None
