"""HTTP requests with a deadline and a limit on the reply's size.

A client's own timeouts apply to each read, so a reply that drips would never meet them.
"""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any

import httpx2

MAX_BODY_BYTES = 2**22  # the rest of a reply is left unread

for _library in ("httpx2", "httpcore2"):  # both log addresses, which may be secrets
    logging.getLogger(_library).setLevel(logging.WARNING)


class Refused(Exception):
    """Its argument is the status of a reply that is no success. A redirect is none."""


class Exchange:
    """Requests that must all end within some seconds of the start."""

    def __init__(self, seconds: float, headers: Mapping[str, str] = {}) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._headers = {**headers, "Accept-Encoding": "identity"}  # gzip could inflate to any size

    def request(self, method: str, url: str, json: Any, most_bytes: int = MAX_BODY_BYTES) -> bytes:
        async def send() -> bytes:
            async with (
                asyncio.timeout(self._deadline - time.monotonic()),
                httpx2.AsyncClient(headers=self._headers, timeout=None) as client,
                client.stream(method, url, json=json) as reply,
            ):
                if not reply.is_success:
                    raise Refused(reply.status_code)
                body, parts = bytearray(), reply.aiter_raw()
                while len(body) < most_bytes and (part := await anext(parts, None)):
                    body += part
                return bytes(body)

        return asyncio.run(send())

    def cause_of(self, error: Exception) -> str:
        """Why it failed, without the error's own text, which could hold the address."""
        if isinstance(error, TimeoutError):
            return f"no whole reply in {self._seconds:g} s"
        return f"HTTP {error}" if isinstance(error, Refused) else type(error).__name__
