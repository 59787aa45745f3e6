"""Find a writer's schema: the replay's own, or one from a folder or a registry."""

import base64
import http.client
import json
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from broker.alerts.alert import Unreadable
from broker.alerts.limits import MAX_SCHEMA_BYTES
from broker.alerts.packet import PacketReader
from broker.alerts.plan import Schema, full_name
from broker.base import resources
from broker.base.errors import FluxbrokerError, Outage

REPLAY_SCHEMA_ID = 0x464C5801  # "FLX" and a version: far above Rubin's major × 100 + minor
RESCAN_SECONDS = 1.0  # so that a flood of unknown ids does not read the folder for each
REGISTRY_TIMEOUT_SECONDS = 10
_SCHEMA_NOT_FOUND = 40403  # Confluent's error code


def own_schema(name: str) -> Schema:
    return json.loads((resources.SCHEMAS / f"{name}.avsc").read_bytes())


class Schemas:
    def __init__(self, folder: Path | None = None, registry_url: str | None = None) -> None:
        self._folder = folder
        self._registry = Registry(registry_url) if registry_url else None
        self._readers: dict[int | str, PacketReader] = {
            REPLAY_SCHEMA_ID: PacketReader(own_schema("replay_alert"))
        }
        self._named: dict[str, Schema] = {}
        self._scanned = 0.0
        if folder is not None:
            self._scan(folder)
            if not self._named:
                raise FluxbrokerError(f"there is no .avsc schema in or under {folder}")

    def _scan(self, folder: Path) -> None:
        for path in sorted(folder.rglob("*.avsc")):
            try:
                schema = json.loads(path.read_text(encoding="utf-8-sig"))
                self._named[full_name(schema)] = schema
            except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
                # It may be half copied: wait, as good alerts could depend on it.
                raise Outage(f"cannot read the schema {path}: {error}") from None
        self._scanned = time.monotonic()

    def by_name(self, name: str) -> PacketReader | None:
        if name not in self._readers and self._folder is not None:
            if name not in self._named and time.monotonic() > self._scanned + RESCAN_SECONDS:
                self._scan(self._folder)
            if name in self._named:
                self._readers[name] = PacketReader(self._named[name], self._named)
        return self._readers.get(name)

    def by_id(self, number: int) -> PacketReader:
        if number not in self._readers:
            major, minor = divmod(number, 100)
            reader = self.by_name(f"lsst.v{major}_{minor}.alert")
            if reader is None and self._registry is not None:
                reader = self._registry.reader(number)
            if reader is None:
                raise Unreadable(
                    f"unknown schema id {number}: it is in no schema folder or registry given"
                )
            self._readers[number] = reader
        return self._readers[number]


class Registry:
    """A Confluent-style registry. Only its own "no such schema" is final; all else is an outage."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise FluxbrokerError("schema_registry must start with http:// or https://")
        host = parts.netloc.rpartition("@")[2]
        self._url = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        login = (
            f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else ""
        )
        self._login = base64.b64encode(login.encode()).decode()

    def _get(self, path: str) -> Any:
        request = urllib.request.Request(f"{self._url}/{path}")
        if self._login:  # and not to wherever a redirect may lead
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            with urllib.request.urlopen(request, timeout=REGISTRY_TIMEOUT_SECONDS) as response:
                return json.loads(response.read(4 * MAX_SCHEMA_BYTES))
        except urllib.error.HTTPError as error:
            with error:
                if error.code == 404 and b"%d" % _SCHEMA_NOT_FOUND in error.read(1_000):
                    return None
            raise

    def reader(self, number: int) -> PacketReader | None:
        try:
            if (entry := self._get(f"schemas/ids/{number}")) is None:
                return None
            named: dict[str, Schema] = {}
            wanted = list(entry.get("references", []))
            for reference in wanted:
                if reference["name"] not in named and len(named) < 100:
                    subject, version = (
                        quote(reference["subject"], safe=""),
                        int(reference["version"]),
                    )
                    part = self._get(f"subjects/{subject}/versions/{version}")
                    named[reference["name"]] = json.loads(part["schema"])
                    wanted += part.get("references", [])
            return PacketReader(json.loads(entry["schema"]), named)
        except (OSError, http.client.HTTPException) as error:
            raise Outage(f"cannot reach the schema registry at {self._url}: {error}") from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise Outage(f"{self._url} does not answer as a schema registry") from None
