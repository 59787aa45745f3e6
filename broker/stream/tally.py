"""What one worker has done since it started."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TypeVar

from broker.service.ingest import Outcome

T = TypeVar("T")


class Tally:
    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self.seconds: dict[str, float] = defaultdict(float)  # by stage
        self.messages = self.batches = self.published = 0
        self.n_setups = 1  # among all running workers
        self.outage: str | None = None  # the stage that is waiting
        self.alive_at = time.monotonic()

    def timed(self, stage: str, work: Callable[[], T]) -> T:
        started = time.perf_counter()
        result = work()
        self.seconds[stage] += time.perf_counter() - started
        return result

    def note_stored(self, outcome: Outcome) -> None:
        self.totals.update(outcome.totals)
        self.seconds["classify"] += outcome.classify_seconds
        self.seconds["store"] -= outcome.classify_seconds  # it happens inside the transaction

    def note_batch(self, n_messages: int) -> None:
        self.messages += n_messages
        self.batches += n_messages > 0
        self.alive_at = time.monotonic()

    @property
    def alerts(self) -> dict[str, int]:
        """By what became of them."""
        totals = dict(self.totals).items()
        return {name.removeprefix("alerts:"): n for name, n in totals if name.startswith("alerts:")}
