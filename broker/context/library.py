"""The catalogues in the cache folder: the defaults, and the user's own."""

import logging
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock

from broker.base.cache import cache_folder, is_filled, once
from broker.base.errors import FluxbrokerError
from broker.context.catalog import ABOUT_FILE, Catalog
from broker.context.record import FROM_SURVEY, FROM_USER

log = logging.getLogger(__name__)

DEFAULTS_SWITCH = "FLUXBROKER_DEFAULT_CATALOGS"
RETRY_SECONDS = 86_400  # so that a machine without a network doesn't wait at every command
_RESERVED_NAMES = (FROM_USER, FROM_SURVEY)  # of sources of redshifts


def own_folder() -> Path:
    return cache_folder() / "own-catalogs"


def _defaults_folder() -> Path:
    return cache_folder() / "default-catalogs"


def _catalogs_in(folder: Path) -> list[Catalog]:
    return [Catalog(about.parent) for about in sorted(folder.glob(f"*/{ABOUT_FILE}"))]


def _own_lock() -> FileLock:
    """Held while a catalogue is opened, replaced or removed."""
    return FileLock(own_folder().with_suffix(".lock"))


def state() -> tuple[int, bool]:
    """It changes whenever a catalogue comes or goes."""
    own = own_folder()
    return own.stat().st_mtime_ns if own.exists() else 0, is_filled(_defaults_folder())


def all_catalogs() -> list[Catalog]:
    """In order of precedence."""
    return [*own_catalogs(), *default_catalogs()]


def own_catalogs() -> list[Catalog]:
    if not own_folder().exists():
        return []
    with _own_lock():
        return _catalogs_in(own_folder())


def add_catalog(name: str, write: Callable[[Path], None]) -> None:
    """Replaces one of that name, but only once `write` has filled the new one's folder."""
    if not re.fullmatch(r"\w[\w.+-]{0,39}", name, re.ASCII) or name.lower() in _RESERVED_NAMES:
        raise FluxbrokerError(
            f"a catalogue can't be called {name[:50]!r}: give --name up to 40 letters, digits and "
            f"._+-, other than {' and '.join(_RESERVED_NAMES)}"
        )
    own_folder().mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder(), prefix="adding-") as scratch:
        new, place = Path(scratch) / "new", own_folder() / name.lower()
        write(new)
        with _own_lock():
            if place.exists():
                place.rename(new.with_name("old"))
            new.rename(place)


def remove_catalog(name: str) -> None:
    names = [catalog.name for catalog in own_catalogs()]
    if name.lower() not in map(str.lower, names):
        raise FluxbrokerError(
            f"you have added no catalogue {name!r}, only: {', '.join(names) or 'none'}. "
            f"{DEFAULTS_SWITCH}=off turns the defaults off"
        )
    with _own_lock():
        shutil.rmtree(own_folder() / name.lower())


def defaults_are_on() -> bool:
    return os.environ.get(DEFAULTS_SWITCH, "").lower() not in ("off", "false", "no", "0")


def default_catalogs() -> list[Catalog]:
    """Those that have been fetched."""
    usable = defaults_are_on() and is_filled(_defaults_folder())
    return _catalogs_in(_defaults_folder()) if usable else []


def fetch_default_catalogs() -> None:
    if not is_filled(_defaults_folder()):  # a cache that is full may be read-only
        from broker.context.defaults import fetch_defaults

        once(_defaults_folder(), "the default catalogues (92 MB)", fetch_defaults)


def try_to_fetch_defaults() -> None:
    """Where they can't be had, say so and go on."""
    if not defaults_are_on() or is_filled(_defaults_folder()):
        return
    last_try = cache_folder() / "default-catalogs.failed"
    if last_try.exists() and time.time() - last_try.stat().st_mtime < RETRY_SECONDS:
        _say_missing()
        return
    try:
        fetch_default_catalogs()
    except FluxbrokerError:
        last_try.touch()
        _say_missing()


@cache
def _say_missing() -> None:
    log.warning(
        "Going on without the default catalogues, which could not be fetched, so without their "
        "hosts, stars and AGN. `fluxbroker catalogs fetch` tries again, and says what fails."
    )
