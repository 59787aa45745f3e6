"""From the bytes of a message or file to its alerts."""

from collections.abc import Mapping, Sequence

from broker.alerts import container
from broker.alerts.alert import Alert, Unreadable
from broker.alerts.limits import MAX_MESSAGE_BYTES
from broker.alerts.reading import Unread, alerts_in
from broker.alerts.schemas import Schemas
from broker.alerts.topics import names_topic
from broker.alerts.wrappers import fink, lasair
from broker.base.errors import FluxbrokerError

GZIP_MAGIC = b"\x1f\x8b\x08"
BARE_FILE_SCHEMA = "elasticc.v0_9_1.alert"


def with_key(key: bytes | None, value: bytes) -> bytes:
    """A Kafka message as one payload, so that a dead letter has all that it needs to be read."""
    if key and value and fink.is_schema(key) and not value.startswith(container.MAGIC):
        return container.wrapped(key, value)
    return value


class Decoder:
    def __init__(self, schemas: Schemas, bare_topics: Mapping[str, str] = {}) -> None:
        """`bare_topics` names the schema of each topic or ^pattern that sends bare bodies."""
        self._schemas, self._bare_topics = schemas, bare_topics
        for name in bare_topics.values():
            if schemas.by_name(name) is None:
                raise FluxbrokerError(f"bare_topics names {name}, which the schema folder lacks")

    def decode(self, data: bytes, topic: str | None = None) -> list[Alert]:
        """Raises `Unreadable`, or `Outage` if the schema cannot be had just now."""
        return alerts_in(self.walk(data, topic))

    def walk(self, data: bytes, topic: str | None = None) -> Sequence[Unread]:
        """The first half of `decode`. The second is far quicker for many messages together."""
        if not data:
            raise Unreadable("the message is empty")
        if len(data) > MAX_MESSAGE_BYTES:
            raise Unreadable(f"the message is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB")
        bare = next(
            (name for key, name in self._bare_topics.items() if topic and names_topic(key, topic)),
            None,
        )
        if bare is None and data.startswith(GZIP_MAGIC):
            data = container.inflate("gzip", data)
        if data.startswith(container.MAGIC):
            return container.walk_container(data)
        if bare is None and lasair.is_json(data):
            return [lasair.walk(data)]
        # Schema ids are signed. A body of Fink's can start with a zero too, but then has a sign.
        if bare is None and len(data) > 5 and data[0] == 0 and data[1] < 0x80:
            return [self._schemas.by_id(int.from_bytes(data[1:5])).walk_whole(data, 5)]
        name = bare or (BARE_FILE_SCHEMA if topic is None else None)
        if name and (reader := self._schemas.by_name(name)):
            return [reader.walk_whole(data)]
        raise Unreadable(
            "not an Avro container or JSON, and without a schema id; "
            "a message from Fink needs its schema as the key, and "
            "a bare ELAsTiCC body needs its schema folder, and its topic in bare_topics"
        )
