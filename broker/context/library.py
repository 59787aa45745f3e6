"""The catalogues in the cache folder: the defaults, and the user's own.

Reading them writes nothing, so workers may share a cache that is read-only.
"""

import logging
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from broker.base.cache import cache_folder, cache_path, is_filled, once
from broker.base.errors import FluxbrokerError
from broker.context.catalog import Catalog
from broker.context.record import FROM_SURVEY, FROM_USER

log = logging.getLogger(__name__)

DEFAULTS_SWITCH = "FLUXBROKER_DEFAULT_CATALOGS"
RETRY_SECONDS = 86_400  # so that a machine without a network doesn't wait at every command

_OWN, _DEFAULTS, _LAST_FAILURE = "own-catalogs", "default-catalogs", "default-catalogs.failed"
_RESERVED_NAMES = (FROM_USER, FROM_SURVEY)  # of sources of redshifts


def all_catalogs() -> list[Catalog]:
    """In order of precedence."""
    return [*own_catalogs(), *default_catalogs()]


def state() -> tuple[list[Path], bool]:
    """It changes whenever a catalogue comes or goes."""
    return _own_folders(), is_filled(cache_path() / _DEFAULTS)


def _own_folders(name: str = "*") -> list[Path]:
    """Each is named name@time, and never changed, so a worker can't open half of a new one."""
    return sorted((cache_path() / _OWN).glob(f"{name.lower()}@*"))


def own_catalogs() -> list[Catalog]:
    newest = {}
    for folder in _own_folders():
        with suppress(FileNotFoundError):  # removed just now
            newest[folder.name.partition("@")[0]] = Catalog(folder)
    return list(newest.values())


@contextmanager
def _scratch() -> Iterator[Path]:
    (own := cache_folder() / _OWN).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=own) as name:
        yield Path(name)


@contextmanager
def adding(name: str) -> Iterator[Path]:
    """Yields a folder to fill. Only then does it replace any catalogue of that name."""
    if not re.fullmatch(r"\w[\w.+-]{0,39}", name, re.ASCII) or name.lower() in _RESERVED_NAMES:
        raise FluxbrokerError(
            f"a catalogue can't be called {name[:50]!r}: give --name up to 40 letters, digits and "
            f"._+-, other than {' and '.join(_RESERVED_NAMES)}"
        )
    with _scratch() as scratch:
        yield (new := scratch / "new")
        earlier = _own_folders(name)
        new.rename(scratch.with_name(f"{name.lower()}@{time.time_ns()}"))
        for folder in earlier:
            folder.rename(scratch / folder.name)


def remove_catalog(name: str) -> None:
    names = [catalog.name for catalog in own_catalogs()]
    if name.lower() not in map(str.lower, names):
        raise FluxbrokerError(
            f"you have added no catalogue {name!r}; yours are: {', '.join(names) or 'none'}. "
            f"{DEFAULTS_SWITCH}=off turns the defaults off"
        )
    with _scratch() as scratch:
        for folder in _own_folders(name):
            folder.rename(scratch / folder.name)


def defaults_are_on() -> bool:
    return os.environ.get(DEFAULTS_SWITCH, "").lower() not in ("off", "false", "no", "0")


def default_catalogs() -> list[Catalog]:
    """Those that have been fetched."""
    folder = cache_path() / _DEFAULTS
    if not (defaults_are_on() and is_filled(folder)):
        return []
    return list(map(Catalog, sorted(folder.glob("[0-9]-*"))))


def fetch_default_catalogs() -> None:
    if not is_filled(cache_path() / _DEFAULTS):
        from broker.context.defaults import fetch_defaults

        once(cache_folder() / _DEFAULTS, "the default catalogues (92 MB)", fetch_defaults)


def try_to_fetch_defaults() -> None:
    """Where they can't be had, say so and go on."""
    if not defaults_are_on() or is_filled(cache_path() / _DEFAULTS):
        return
    failure = cache_path() / _LAST_FAILURE
    if failure.exists() and time.time() - failure.stat().st_mtime < RETRY_SECONDS:
        _say_missing()
        return
    try:
        fetch_default_catalogs()
    except (FluxbrokerError, OSError):
        _say_missing()
        with suppress(OSError):  # the cache itself may be what failed
            failure.touch()


@cache
def _say_missing() -> None:
    log.warning(
        "Going on without the default catalogues, which could not be fetched, so without their "
        "hosts, stars and AGN. `fluxbroker catalogs fetch` tries again, and says what fails."
    )
