"""The catalogues in the cache folder: the defaults, and the user's own."""

import logging
import os
import time
from functools import cache
from pathlib import Path

from broker.base.cache import cache_folder, is_filled, once
from broker.base.errors import FluxbrokerError
from broker.context.catalog import ABOUT_FILE, Catalog

log = logging.getLogger(__name__)

DEFAULTS_SWITCH = "FLUXBROKER_DEFAULT_CATALOGS"
RETRY_SECONDS = 86_400  # so that a machine without a network doesn't wait at every command


def own_folder() -> Path:
    return cache_folder() / "own-catalogs"


def _defaults_folder() -> Path:
    return cache_folder() / "default-catalogs"


def _catalogs_in(folder: Path) -> list[Catalog]:
    return [Catalog(about.parent) for about in sorted(folder.glob(f"[!.]*/{ABOUT_FILE}"))]


def own_catalogs() -> list[Catalog]:
    return _catalogs_in(own_folder())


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
