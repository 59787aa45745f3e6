"""Which messages a classification, or a dead letter, gives rise to."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from broker.alerts.classification import OWN_SCHEMA, encode
from broker.alerts.received import DeadLetter
from broker.objects.filters import Filter
from broker.objects.tracking import Tracked

# Stand-ins for two topics, which whoever publishes fills in. No real topic can have these names.
OUTPUT, DEAD_LETTERS = "<output>", "<dead letters>"
MAX_DEAD_LETTER_BYTES = 900_000  # Kafka refuses 1 MiB by default; the database keeps the whole


class Outgoing(NamedTuple):
    topic: str
    key: str
    headers: str  # a JSON object
    value: bytes


@dataclass(frozen=True)
class Router:
    schema: str = OWN_SCHEMA
    filters: Sequence[Filter] = ()

    def answers(self, tracked: Tracked, now_mjd: float = 0.0) -> Iterator[Outgoing]:
        """Ages count to the answer's own time, or to `now_mjd` if that is later."""
        headers = f'{{"schema": "{self.schema}"}}'
        for item, facts in tracked.answered:
            value, now = encode(item, self.schema), max(now_mjd, item.mjd)
            topics = {rule.topic for rule in self.filters if facts and rule.passes(facts, now)}
            for topic in (OUTPUT, *sorted(topics)):
                yield Outgoing(topic=topic, key=item.key, headers=headers, value=value)

    def dead_letter(self, letter: DeadLetter) -> Outgoing:
        headers = {"source": letter.source, "cause": letter.cause, "size": str(len(letter.payload))}
        value = letter.payload[:MAX_DEAD_LETTER_BYTES]
        return Outgoing(topic=DEAD_LETTERS, key=letter.id, headers=json.dumps(headers), value=value)
