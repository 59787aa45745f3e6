"""A flood of dead letters of one cause, such as a new schema, waits in Kafka and fills no disk."""

import logging
import math
import re
import time
from collections.abc import Iterable

from broker.alerts.received import DeadLetter, Received

log = logging.getLogger(__name__)

BURST = 500  # of one cause at once
SECONDS_PER_LETTER = 10.0  # from then on; so a run of garbage is got through in the end ...
MESSAGES_PER_LETTER = 10  # ... and some garbage among good alerts slows nothing
WARNING_SECONDS = 60.0

_LATE = "an alert that could be read, but not answered"


class Floodgate:
    """Each cause has an allowance, which its dead letters use up."""

    def __init__(self) -> None:
        self._full_at: dict[str, float] = {}  # by cause: when on `_clock` its allowance is whole
        self._n_readable = 0
        self._warned_at = -math.inf

    def _clock(self) -> float:
        return time.monotonic() / SECONDS_PER_LETTER + self._n_readable / MESSAGES_PER_LETTER

    def _allowance(self, cause: str) -> float:
        return BURST - max(self._full_at.get(cause, 0.0) - self._clock(), 0.0)

    def _use(self, cause: str) -> None:
        now = self._clock()
        self._full_at = {name: at for name, at in self._full_at.items() if at > now}
        self._full_at[cause] = min(self._full_at.get(cause, now) + 1, now + BURST)

    def admits(self, message: Received) -> bool:
        letter = message.dead_letter
        cause = re.sub(r"\d[\d,.]*", "", letter.cause) if letter else _LATE
        if self._allowance(cause) < 1:
            if time.monotonic() > self._warned_at + WARNING_SECONDS:
                self._warned_at = time.monotonic()
                log.error(
                    "Pausing for a flood of dead letters: %s", letter.cause if letter else cause
                )
            return False
        if letter:
            self._use(cause)
        else:
            self._n_readable += 1
        return True

    def note_unanswered(self, letters: Iterable[DeadLetter]) -> None:
        """These are known only once their batch is stored."""
        for _ in letters:
            self._use(_LATE)

    def batch_size(self, usual: int) -> int:
        """Small while alerts cannot be answered, so that a batch stays within the allowance."""
        allowance = self._allowance(_LATE)
        return usual if allowance > BURST / 2 else min(usual, max(int(allowance), 1))
