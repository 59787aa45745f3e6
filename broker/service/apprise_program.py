"""A program that sends one notice through Apprise, and prints the cause if that fails.

Apprise has no limit on a reply's whole time or size, in any of its protocols. A process has both.
"""

import io
import json
import resource
import signal
import sys
from typing import Any

import apprise
import requests

MAX_BODY_BYTES, MAX_MEMORY_BYTES = 2**22, 2**28


def notify(address: str, title: str, text: str, seconds: float) -> bool:
    service = apprise.Apprise(address, asset=apprise.AppriseAsset(async_mode=False))
    for server in service:
        server.socket_connect_timeout = server.socket_read_timeout = (
            2 * seconds
        )  # the alarm's first
    return bool(service.notify(text, title, body_format=apprise.NotifyFormat.TEXT))


def _check(reply: requests.Response, **_: Any) -> None:
    if reply.status_code >= 300:
        print(f"HTTP {reply.status_code}", flush=True)
    if reply.is_redirect:
        sys.exit(1)
    reply.raw = io.BytesIO(reply.raw.read(MAX_BODY_BYTES, decode_content=True))


if __name__ == "__main__":
    order = json.load(sys.stdin)  # anybody could read an address among the arguments
    requests.sessions.default_hooks = lambda: {"response": [_check]}
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    apprise.Apprise(order["address"])  # loads its plugins, before the time runs
    signal.setitimer(signal.ITIMER_REAL, order["seconds"])
    sys.exit(0 if notify(**order) else 1)
