"""The catalogues on this machine: the user's own, and the defaults in the cache folder.

Reading them needs no writing, so workers may share folders that are read-only.
"""

import logging
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock

from broker.base.cache import cache_folder, cache_path, fetching, is_filled, mark_filled
from broker.base.errors import FluxbrokerError
from broker.context import own
from broker.context.catalog import FILES, Catalog
from broker.context.index_files import Damaged, stamp_of

if TYPE_CHECKING:
    from broker.context.defaults import Download

log = logging.getLogger(__name__)

DEFAULTS_SWITCH = "FLUXBROKER_DEFAULT_CATALOGS"
RETRY_SECONDS = 86_400  # so that a machine without a network doesn't wait at every command
# In order of precedence: the first catalogue to have a host gives its redshift.
DEFAULT_NAMES = ("GLADE+", "GLADE", "Mangrove", "VSX", "4LAC", "3HSP")


class _Edition(NamedTuple):
    folder: str
    names: tuple[str, ...]


# An earlier edition of the defaults serves until the latest has been fetched.
_FIRST_NAMES = ("GLADE", "Mangrove", "VSX", "4LAC", "3HSP")
_EDITIONS = {
    1: _Edition("default-catalogs", _FIRST_NAMES),  # of release 0.2.0
    2: _Edition("default-catalogs-2", _FIRST_NAMES),
    3: _Edition("default-catalogs-3", DEFAULT_NAMES),
}
_LATEST = max(_EDITIONS)
_LAST_FAILURE = "default-catalogs.failed"


@dataclass(frozen=True)
class Copy:
    """This machine's copy of a catalogue."""

    name: str
    is_default: bool
    edition: int  # a later one is greater: for the user's own, when it was added, in nanoseconds
    catalog: Catalog | None  # None if it is damaged
    damage: str | None = None


# Opening reads a whole catalogue, so each stays open until its files change.
_opened: dict[Path, tuple[object, Copy]] = {}


def copies() -> list[Copy]:
    """In order of precedence."""
    return [*own_copies(), *(default_copies() if defaults_are_on() else ())]


def own_copies() -> list[Copy]:
    while True:
        folders = own.folders()
        found = [_copy(one, own.name_of(one), own.added_ns(one), False) for one in folders]
        if all(copy.catalog for copy in found) or folders == own.folders():  # else one just went
            return found


def default_copies() -> list[Copy]:
    """Those that have been fetched, each in the latest edition that is here."""
    editions: dict[str, int] = {}
    for number, edition in sorted(_EDITIONS.items()):
        is_complete = is_filled(cache_path() / edition.folder)
        for name in edition.names:
            # Only the latest is fetched in parts. Each is moved into its place when it is whole.
            if is_complete or (number == _LATEST and _default_folder(name).exists()):
                editions[name] = number
    here = [name for name in DEFAULT_NAMES if name in editions]
    return [_copy(_default_folder(n, editions[n]), n, editions[n], True) for n in here]


def _default_folder(name: str, number: int = _LATEST) -> Path:
    edition = _EDITIONS[number]
    return cache_path() / edition.folder / f"{edition.names.index(name)}-{name}"


def _copy(folder: Path, name: str, edition: int, is_default: bool) -> Copy:
    try:
        stamps = [stamp_of(folder / file) for file in FILES]
    except OSError:
        stamps = None
    if (known := _opened.get(folder)) and known[0] == stamps:
        return known[1]
    try:
        catalog = Catalog(folder)
        if catalog.name.lower() != name.lower():
            raise Damaged("its files are garbled")
        copy = Copy(catalog.name, is_default, edition, catalog)
    except Damaged as error:
        copy = Copy(name, is_default, edition, None, str(error))
    _opened[folder] = stamps, copy
    return copy


def close_those_that_have_gone() -> None:
    """An open file keeps its space on the disk."""
    for folder in list(_opened):
        if not folder.exists():
            _opened.pop(folder, None)


def prepare() -> None:
    """Before a process makes answers. What can't be had is named, and the process goes on."""
    own.rescue_from_cache()
    try_to_fetch_defaults()
    for copy in copies():
        if copy.damage:
            say_damaged(copy.name, copy.damage)


@cache
def say_damaged(name: str, damage: str) -> None:
    log.warning(
        "Going on without the catalogue %s, which is damaged (%s). "
        "`fluxbroker catalogs` says how to mend it.",
        name,
        damage,
    )


def defaults_are_on() -> bool:
    return os.environ.get(DEFAULTS_SWITCH, "").lower() not in ("off", "false", "no", "0")


def missing_defaults() -> list[str]:
    """The names of those that this machine has in no edition."""
    here = {copy.name for copy in default_copies()}
    return [name for name in DEFAULT_NAMES if name not in here]


def _defaults_to_fetch() -> set[str]:
    """Those that are missing, damaged or of an earlier edition."""
    sound = {copy.name for copy in default_copies() if copy.catalog and copy.edition == _LATEST}
    return set(DEFAULT_NAMES) - sound


def fetch_default_catalogs() -> None:
    """Fetch all that are needed and can be had, and then raise if any could not."""
    if not _defaults_to_fetch():
        return
    from broker.context.defaults import DOWNLOADS

    home, failures = cache_folder() / _EDITIONS[_LATEST].folder, []
    with FileLock(home.with_suffix(".lock")):
        home.mkdir(exist_ok=True)
        wanted = _defaults_to_fetch()  # another process may have fetched some meanwhile
        for download in DOWNLOADS:
            if names := [name for name in download.catalogs if name in wanted]:
                try:
                    _install(download, names, scratch=home.with_suffix(".new"))
                except (FluxbrokerError, OSError) as error:
                    failures.append(f"{', '.join(names)}: {error}")
        if failures:
            raise FluxbrokerError("\n".join(failures))
        mark_filled(home)


def _install(download: "Download", names: list[str], scratch: Path) -> None:
    """A copy that is here stays until the new one is whole."""
    shutil.rmtree(scratch, ignore_errors=True)  # what a process left when it was killed
    scratch.mkdir()
    try:
        with fetching(f"the default catalogues: {', '.join(names)}"):
            download.write(scratch, names)
        for name in names:
            shutil.rmtree(_default_folder(name), ignore_errors=True)
            (scratch / name).rename(_default_folder(name))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def try_to_fetch_defaults() -> None:
    """Where they can't be had, say so and go on."""
    if not defaults_are_on() or not _defaults_to_fetch():
        return
    failure = cache_path() / _LAST_FAILURE
    if not failure.exists() or time.time() - failure.stat().st_mtime > RETRY_SECONDS:
        try:
            fetch_default_catalogs()
        except (FluxbrokerError, OSError):
            with suppress(OSError):  # the cache itself may be what failed
                failure.touch()
    if names := missing_defaults():
        _say_missing(", ".join(names))


@cache
def _say_missing(names: str) -> None:
    log.warning(
        "Going on without the default catalogues that could not be fetched: %s. "
        "`fluxbroker catalogs fetch` tries again, and says what fails.",
        names,
    )
