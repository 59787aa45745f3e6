"""Several people work through one queue. Each is dealt a few cards that nobody else gets.

A hold only spares people double work. What keeps a decision from being lost is that a card shows
no mark and no type, so any that has come since is a conflict.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from broker.objects.conflicts import NOTHING_SEEN, Conflict
from broker.objects.facts import name_of
from broker.objects.listing import Sort
from broker.objects.remarks import Remark, Saying
from broker.objects.scanning import Facts, Ranking, is_waiting, names_of
from broker.objects.selection import Selection
from broker.service.marking import Marking
from broker.store import cards, lookup
from broker.store.database import Connection, Database
from broker.store.search import Listed

HOLD = timedelta(minutes=5)  # from a person's last decision
SKIP = timedelta(hours=12)  # a night
MOST_COUNTED = 50  # of those that wait: to count all could take far longer than to deal


class Scanner(NamedTuple):
    user: str
    session: str  # one person may scan on two devices, and two may share a login


class Place(NamedTuple):
    """In a queue."""

    row: Facts  # as it was listed, with any match to a sky map
    ranking: Ranking


class Card(NamedTuple):
    stored: lookup.StoredObject
    place: Place


@dataclass(frozen=True)
class Deal:
    cards: list[Card]  # the new ones
    lost: list[str]  # of those to keep: someone else has marked them, or now holds them
    n_waiting: int  # behind the cards in hand; if over `MOST_COUNTED`, there may be any number
    n_skipped: int  # as far as the queue was read
    others: dict[str, int]  # the users who hold some of this queue, and how many


@dataclass(frozen=True)
class Decision:
    remark: Remark | None  # what was stored
    conflict: Conflict | None = None
    contested: dict[str, Any] = field(default_factory=dict)  # the fields that were not stored


class Scanning:
    def __init__(
        self,
        database: Database,
        page: Callable[[Selection, Sort | None, int], Listed],
        marking: Marking,
    ) -> None:
        self._database, self._page, self._marking = database, page, marking

    def deal(self, who: Scanner, queue: Sequence[Ranking], keep: Sequence[str], more: int) -> Deal:
        """Afterwards the scanner holds just those to `keep`, and up to so many `more`."""
        with self._database.reading() as connection:
            skipped = cards.skipped_by(connection, who.user)
            n_held = len(cards.held_by_others(connection, who.session))
        best = self._best(queue, len(skipped) + n_held + len(keep) + more + MOST_COUNTED + 1)
        with self._database.writing() as connection:
            cards.take_turn(connection)
            theirs = cards.held_by_others(connection, who.session)
            kept = [name for name in keep if name not in theirs and _waits(connection, name)]
            taken = {*theirs, *keep, *skipped}
            free = [place for place in best if not names_of(place.row) & taken]
            # The list was read before our turn, and others may have decided since.
            new: dict[str, Place] = {}
            while free and len(new) < more:
                place = free.pop(0)
                if _waits(connection, name_of(place.row)):
                    new[name_of(place.row)] = place
            cards.give_up(connection, who.session)
            cards.hold(connection, who.session, [*kept, *new], HOLD)
        with self._database.reading() as connection:
            dealt = [Card(lookup.look_up(connection, name), new[name]) for name in new]
        return Deal(
            cards=dealt,
            lost=[name for name in keep if name not in kept],
            n_waiting=len(free),
            n_skipped=sum(bool(names_of(facts) & skipped) for facts, _ in best),
            others=Counter(theirs[n] for facts, _ in best for n in names_of(facts) & theirs.keys()),
        )

    def _best(self, queue: Sequence[Ranking], count: int) -> list[Place]:
        found: dict[str, Place] = {}
        for ranking in queue:
            if len(found) < count:
                for facts in self._page(*ranking, count).rows:
                    found.setdefault(name_of(facts), Place(facts, ranking))
        return list(found.values())

    def decide(self, who: Scanner, name: str, saying: Saying, key: str | None = None) -> Decision:
        """A colleague's mark or type that came first stands, and the rest of the saying is kept."""
        try:
            return Decision(self._marking.say(name, saying, who.user, key=key, seen=NOTHING_SEEN))
        except Conflict as conflict:
            contested, rest = conflict.split(saying)
            kept = self.decide(who, name, Saying.of(**rest), key) if rest else Decision(None)
            return Decision(kept.remark, kept.conflict or conflict, contested | kept.contested)

    def skip(self, who: Scanner, name: str) -> None:
        """Others can have it at once, and this user gets it again the next night."""
        with self._database.writing() as connection:
            found = lookup.find_all(connection, [name])[0]
            cards.skip(connection, who.user, name_of(found._asdict()), SKIP)

    def undo(self, who: Scanner, name: str, key: str) -> None:
        """The card is held first, so that it goes to nobody else as it returns to the queue."""
        with self._database.writing() as connection:
            name = name_of(lookup.find_all(connection, [name])[0]._asdict())
            cards.take_turn(connection)
            cards.hold(connection, who.session, [name], HOLD)
            cards.unskip(connection, who.user, [name])
        self._marking.withdraw(name, who.user, key)

    def unskip_all(self, who: Scanner) -> None:
        with self._database.writing() as connection:
            cards.unskip(connection, who.user)

    def leave(self, who: Scanner) -> None:
        with self._database.writing() as connection:
            cards.take_turn(connection)
            cards.give_up(connection, who.session)


def _waits(connection: Connection, name: str) -> bool:
    found = lookup.resolve(connection, name)
    row = found and lookup.current_row(connection, found.key)
    return bool(row and is_waiting(dict(row)))
