"""The `services.toml` of `fluxbroker local`. It is the user's to edit, so it is changed as text."""

import codecs
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path


def add_addresses(file: Path, addresses: Mapping[str, str]) -> None:
    """Point the file at the services, unless it already names a database."""
    text = _read(file)
    if _sets("database_url", text):
        return
    # The output stays here even when `kafka` is then pointed at a survey or another broker.
    settings = {**addresses, "output_kafka": addresses["kafka"]}
    lines = [f"{k} = {json.dumps(v)}\n" for k, v in settings.items() if not _sets(k, text)]
    _write(file, "".join(lines) + text)  # at the top, which is outside any table


def replace_address(file: Path, old: str, new: str) -> None:
    text = _read(file)
    if (changed := re.sub(rf"{re.escape(old)}(?!\d)", new, text)) != text:
        _write(file, changed)


def mentions(file: Path, address: str) -> bool:
    return address in _read(file)


def _sets(name: str, text: str) -> bool:
    pattern = rf"""^\s*["']?{name.replace("_", "[_-]")}["']?\s*="""
    return bool(re.search(pattern, text, re.MULTILINE | re.IGNORECASE))


def _read(file: Path) -> str:
    data = file.read_bytes() if file.exists() else b""
    return data.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape")


def _write(file: Path, text: str) -> None:
    """All or nothing. The file may hold passwords, so it keeps its permissions."""
    (file := file.resolve()).touch()
    (draft := file.with_name(f"{file.name}.new")).touch(0o600)
    draft.write_bytes(text.encode(errors="surrogateescape"))
    shutil.copymode(file, draft)
    draft.replace(file)
