"""Tables of results, for the screen and for the docs pages that hold them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def fill(page: Path, name: str, text: str) -> None:
    """Put the text between the page's comments of that name, or at its end if it has none."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    block = f"{start}\n{text}\n{end}"
    old = page.read_text(encoding="utf-8") if page.exists() else ""
    new, found = re.subn(f"{start}.*?{end}", lambda _: block, old, flags=re.DOTALL)
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(new if found else f"{old}\n## {name}\n\n{block}\n", encoding="utf-8")
