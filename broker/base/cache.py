"""The user's cache folder, in which each download happens once."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from broker.base.errors import FluxbrokerError

_DONE = ".complete"


def cache_path() -> Path:
    """It may not exist."""
    return Path(os.environ.get("FLUXBROKER_CACHE") or user_cache_path("fluxbroker")).resolve()


def cache_folder() -> Path:
    folder = cache_path()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def is_filled(folder: Path) -> bool:
    return (folder / _DONE).exists()


def mark_filled(folder: Path) -> None:
    (folder / _DONE).touch()


def once(folder: Path, what: str, fill: Callable[[Path], None]) -> Path:
    """Fill the folder unless that has been done. An interrupted attempt starts over."""
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if not is_filled(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            with fetching(what):
                fill(folder)
            mark_filled(folder)
    return folder


@contextmanager
def fetching(what: str) -> Iterator[None]:
    """Show a progress bar during a download."""
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task(f"Fetching {what}", total=None)
        yield
        progress.update(task, total=1, completed=1)


def run(command: Sequence[str | Path], purpose: str, **options: Any) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    if result.returncode:
        lines = (result.stdout + result.stderr).strip().splitlines()
        last_words = "\n".join([line for line in lines if "ERROR" in line][:2] or lines[-4:])
        raise FluxbrokerError(f"could not {purpose}:\n{last_words}")
