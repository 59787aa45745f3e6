"""Where people are told. An address is a secret, so no error or log says more than a status."""

import logging
from collections.abc import Callable
from functools import partial

import apprise
import requests

from broker.base.errors import FluxbrokerError
from broker.objects.notices import Notice
from broker.service.settings import Settings

TIMEOUT_SECONDS = 10.0

Send = Callable[[Notice], str | None]  # gives the cause if it fails


def open_endpoint(settings: Settings, name: str) -> Send:
    """An address that Apprise knows is its to serve. Any other of HTTP is a plain webhook."""
    if name not in settings.endpoints:
        raise FluxbrokerError(
            f"there is no endpoint {name[:60]!r}: give its address in `endpoints`, "
            f"or as FLUXBROKER_ENDPOINTS__{name[:60].upper()}"
        )
    for library in ("apprise", "urllib3"):  # both log addresses
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    address = settings.endpoints[name].get_secret_value().strip()
    service = apprise.Apprise()
    if service.add(address):
        return partial(_through_apprise, service, settings.public_url)
    if address.lower().startswith(("http://", "https://")):
        return partial(_to_webhook, address, settings.public_url)
    raise FluxbrokerError(f"endpoint {name}: give an address of HTTP, or one that Apprise knows")


def _through_apprise(service: apprise.Apprise, public_url: str, notice: Notice) -> str | None:
    plain = apprise.NotifyFormat.TEXT
    is_sent = service.notify(notice.text(public_url), notice.title(), body_format=plain)
    return None if is_sent else "the service did not take it"


def _to_webhook(address: str, public_url: str, notice: Notice) -> str | None:
    try:
        with requests.post(
            address,
            json=notice.record(public_url),
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,
            stream=True,  # the reply's body is never read
        ) as reply:
            return None if 200 <= reply.status_code < 300 else f"HTTP {reply.status_code}"
    except (requests.RequestException, ValueError) as error:
        return type(error).__name__
