"""Schemas from, and to, a Confluent-style registry.

Only the registry's own "no such schema" is final. Any other failure is an outage, which pauses the
stream, so that a proxy's error page cannot turn good alerts into dead letters.
"""

import json
import ssl
from typing import Any
from urllib.parse import unquote

from confluent_kafka.schema_registry import Schema as Entry
from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError

from broker.alerts.packet import PacketReader
from broker.alerts.plan import Schema
from broker.base.errors import FluxbrokerError, Outage

TIMEOUT_SECONDS = 10
MAX_REFERENCES = 100
_SCHEMA_NOT_FOUND = (404, 40403)  # the HTTP status, and Confluent's error code
_NOT_A_SCHEMA = (ValueError, KeyError, TypeError, AttributeError, RecursionError)


class Registry:
    def __init__(self, url: str, setting: str = "schema_registry") -> None:
        # Not urlsplit: it would take what follows a password's / # or ? for part of the address.
        scheme, _, rest = url.partition("://")
        login, _, address = rest.rpartition("@")
        if scheme.lower() not in ("http", "https") or not address.partition("/")[0]:
            raise FluxbrokerError(f"{setting} must start with http:// or https://")
        self._url = f"{scheme.lower()}://{address.rstrip('/')}"  # safe to show
        user, _, password = login.partition(":")
        self._options = {
            "url": self._url,
            "basic.auth.user.info": f"{unquote(user)}:{unquote(password)}",
            "ssl.ca.location": ssl.get_default_verify_paths().cafile,  # the machine's own CAs
            "timeout": TIMEOUT_SECONDS,
            "max.retries": 0,  # the worker retries, and stays in its group meanwhile
        }

    def reader(self, number: int) -> PacketReader | None:
        """None if the registry says that it has no schema of this id."""
        # A client of its own each time: one that is kept would cache a damaged answer for good.
        try:
            with SchemaRegistryClient(self._options) as client:
                if (entry := _entry(client, number)) is None:
                    return None
                schema, named = json.loads(entry.schema_str), _referenced(client, entry)
        except _NOT_A_SCHEMA:
            raise Outage(f"{self._url} does not answer as a schema registry") from None
        except SchemaRegistryError as error:  # its text holds the whole page that was sent
            raise self._unreachable(f"HTTP status {error.http_status_code}") from None
        except Exception as error:  # noqa: BLE001  # of whichever HTTP library the client uses
            raise self._unreachable(error) from None
        return PacketReader(schema, named)

    def register(self, topic: str, schema: Schema) -> int:
        """The schema's id, under the subject that Confluent's tools look for."""
        subject = f"{topic}-value"
        try:
            with SchemaRegistryClient(self._options) as client:
                return int(client.register_schema(subject, Entry(json.dumps(schema), "AVRO")))
        except SchemaRegistryError as error:
            raise FluxbrokerError(
                f"the registry at {self._url} refuses the schema of {subject}: "
                f"HTTP status {error.http_status_code}"
            ) from None
        except Exception as error:  # noqa: BLE001  # of whichever HTTP library the client uses
            raise self._unreachable(error) from None

    def _unreachable(self, cause: object) -> Outage:
        return Outage(f"cannot reach the schema registry at {self._url}: {cause}")


def _entry(client: SchemaRegistryClient, number: int) -> Any:
    try:
        return client.get_schema(number)
    except SchemaRegistryError as error:
        if (error.http_status_code, error.error_code) == _SCHEMA_NOT_FOUND:
            return None
        raise


def _referenced(client: SchemaRegistryClient, entry: Any) -> dict[str, Schema]:
    """The named types that the entry refers to, and those that they refer to in turn."""
    named: dict[str, Schema] = {}
    wanted = list(entry.references or [])
    for reference in wanted:
        if reference.name not in named and len(named) < MAX_REFERENCES:
            part: Any = client.get_version(reference.subject, int(reference.version)).schema
            named[reference.name] = json.loads(part.schema_str)
            wanted += part.references or []
    return named
