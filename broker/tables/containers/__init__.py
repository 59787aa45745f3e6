"""From a file's bytes to its tables. A container is told by its content, and not by its name."""

import re
from collections.abc import Iterator
from pathlib import Path

from broker.tables.containers import astronomical, nested, snana, text
from broker.tables.opening import Stream
from broker.tables.sheet import Sheet

_JSON = re.compile(r'\s*(\[\s*[{\]]|\{\s*")')


def sheets_in(stream: Stream, path: Path) -> Iterator[Sheet]:
    start = stream.peek().decode("utf-8-sig", errors="replace").replace("\r", "\n")
    if start.startswith("PAR1"):
        return nested.parquet_sheets(stream, path)
    if start.startswith("SIMPLE  ="):
        return astronomical.fits_sheets(stream, path)
    if _JSON.match(start):
        return nested.json_sheets(stream, path)
    if snana.is_text(start):
        return snana.text_sheets(stream, path)
    if kind := astronomical.kind_of(start):
        return astronomical.whole_sheets(stream, path, kind)
    return text.sheets(stream, path)
