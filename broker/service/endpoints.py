"""Where people are told. An address is a secret, so no error or log says more than a status."""

import json
import logging
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import apprise

from broker.base.errors import FluxbrokerError
from broker.base.exchanges import Exchange
from broker.objects.notices import Notice
from broker.service import apprise_program
from broker.service.settings import Settings

TIMEOUT_SECONDS = 10.0  # for one notice, from the first look-up to the last byte

Send = Callable[[Notice], str | None]  # gives the cause if it fails


def open_endpoint(settings: Settings, name: str) -> Send:
    """An address that Apprise knows is its to serve. Any other of HTTP is a plain webhook."""
    if name not in settings.endpoints:
        raise FluxbrokerError(
            f"there is no endpoint {name[:60]!r}: give its address in `endpoints`, "
            f"or as FLUXBROKER_ENDPOINTS__{name[:60].upper()}"
        )
    logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)  # it logs addresses
    address = settings.endpoints[name].get_secret_value().strip()
    if apprise.Apprise().add(address):
        return partial(_through_apprise, address, settings.public_url)
    if address.lower().startswith(("http://", "https://")):
        return partial(_to_webhook, address, settings.public_url)
    raise FluxbrokerError(f"endpoint {name}: give an address of HTTP, or one that Apprise knows")


def _through_apprise(address: str, public_url: str, notice: Notice) -> str | None:
    order = {"address": address, "title": notice.title(), "text": notice.text(public_url)}
    ended = subprocess.run(
        [sys.executable, "-P", apprise_program.__file__],
        input=json.dumps(order | {"seconds": TIMEOUT_SECONDS}),
        capture_output=True,
        text=True,
        start_new_session=True,  # so that Ctrl-C does not cut a notice off half sent
    )
    if ended.returncode == -signal.SIGALRM:
        return f"no whole reply in {TIMEOUT_SECONDS:g} s"
    causes = ["the service did not take it", *ended.stdout.splitlines()]
    return causes[-1] if ended.returncode else None


def _to_webhook(address: str, public_url: str, notice: Notice) -> str | None:
    exchange = Exchange(TIMEOUT_SECONDS)
    try:
        exchange.request("POST", address, notice.record(public_url), most_bytes=0)
    except Exception as error:  # noqa: BLE001  # the cause is all that may be told
        return exchange.cause_of(error)
    return None
