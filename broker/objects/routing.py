"""Which messages a classification, or a dead letter, gives rise to."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from broker.alerts.classification import Classification, Encoding
from broker.alerts.received import DeadLetter
from broker.alerts.topics import DEAD_LETTERS, OUTPUT
from broker.objects.answering import Answered
from broker.objects.events import Event
from broker.objects.filters import Filter
from broker.objects.notices import Owed

MAX_DEAD_LETTER_BYTES = 900_000  # Kafka refuses 1 MiB by default; the database keeps the whole


class Outgoing(NamedTuple):
    topic: str
    key: str
    headers: str  # a JSON object
    value: bytes


class Routed(NamedTuple):
    messages: list[Outgoing]
    owed: list[Owed]


@dataclass(frozen=True)
class Router:
    encodings: Mapping[str, Encoding]  # of `OUTPUT`, and of each filter's topic
    filters: Mapping[str, Filter]  # by name

    def route(self, answers: Sequence[Answered], events: Mapping[str, Sequence[Event]]) -> Routed:
        """`events` are by the name of each filter that has a sky map."""
        by_topic, owed = {OUTPUT: [one.classification for one in answers]}, []
        for one in (one for one in answers if self.filters and one.classification.is_current):
            facts = one.facts()
            passed = {
                name: rule
                for name, rule in self.filters.items()
                if rule.passes(facts, one.now_mjd, events.get(name, ()))
            }
            for topic in {rule.topic for rule in passed.values() if rule.topic}:
                by_topic.setdefault(topic, []).append(one.classification)
            for name, rule in passed.items():
                owed += [Owed(endpoint, name, *one.tracked.key) for endpoint in rule.notify]
        return Routed([m for topic, own in by_topic.items() for m in self._sent(topic, own)], owed)

    def _sent(self, topic: str, items: Sequence[Classification]) -> list[Outgoing]:
        encoding = self.encodings[topic]
        pairs = zip(items, encoding.encode_all(items), strict=True)
        return [Outgoing(topic, item.key, encoding.headers, value) for item, value in pairs]

    def dead_letter(self, letter: DeadLetter) -> Outgoing:
        headers = {"source": letter.source, "cause": letter.cause, "size": str(len(letter.payload))}
        value = letter.payload[:MAX_DEAD_LETTER_BYTES]
        return Outgoing(topic=DEAD_LETTERS, key=letter.id, headers=json.dumps(headers), value=value)
