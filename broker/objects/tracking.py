"""One id of an object: as it is stored, and as a batch or a command is changing it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from broker.context.record import NO_CONTEXT, Context
from broker.objects.points import Points
from broker.objects.remarks import Remark

Key = tuple[str, str]  # survey and object id


def name_of_key(key: Key) -> str:
    return ":".join(key)


def key_of_name(name: str) -> Key:
    survey, _, object_id = name.partition(":")
    return survey, object_id


class AlertIds(NamedTuple):
    """Of two alerts, the greater is the newer."""

    mjd: float = 0.0
    alert_id: int = 0
    packet_id: int = 0


class State(NamedTuple):
    """What alerts and users have said of one id, apart from any that it is linked with."""

    points: Points = Points()
    told: Context = NO_CONTEXT  # the sky adds the rest to each answer
    hidden_redshift: Context | None = None  # the alerts', which holds again if a user's is cleared
    newest: AlertIds = AlertIds()
    has_user_data: bool = False
    parted_from: frozenset[Key] = frozenset()  # this and the next are a user's doing
    joined_with: frozenset[Key] = frozenset()


class Stored(NamedTuple):
    """An id as it was read from the database. A batch changes nothing of this."""

    id: int  # of its row
    state: State = State()
    revision: int = 0  # the next answer's is one more
    other_ids: tuple[str, ...] = ()
    context: Context = NO_CONTEXT  # of its current answer
    top_class: str | None = None
    is_listed: bool = False
    last_part: int = -1  # of its light curve
    cutouts_mjd: float | None = None
    remarks: tuple[Remark, ...] = ()  # those that stand
    is_new: bool = True  # none of its answers is stored


class Tracked:
    """A working copy of an id, to which a batch or a command makes its changes."""

    def __init__(self, key: Key, stored: Stored) -> None:
        self.id, self.key, self.stored, self.now = stored.id, key, stored, stored.state
        self.survey, self.object_id = key
        self.revision = stored.revision
        self.others: tuple[Tracked, ...] = ()  # the ids with which it is one object
        self.nearby: tuple[Tracked, ...] = ()  # those with which it could become one

    @property
    def ids(self) -> tuple["Tracked", ...]:
        """All of its object's, itself first."""
        return self, *self.others

    @property
    def other_ids(self) -> tuple[str, ...]:
        return tuple(sorted([name_of_key(other.key) for other in self.others]))

    @property
    def remarks(self) -> list[Remark]:
        """Those that stand, under any of its object's ids."""
        return [remark for one in self.ids for remark in one.stored.remarks]

    @property
    def is_asked(self) -> bool:
        """Whether it has an answer coming."""
        return self.revision > self.stored.revision

    def next_revision(self) -> int:
        self.revision += 1
        return self.revision

    def change(self, **values: Any) -> None:
        self.now = self.now._replace(**values)


def working_copies(stored: Mapping[Key, Stored]) -> dict[Key, Tracked]:
    copies = {key: Tracked(key, one) for key, one in stored.items()}
    for tracked in copies.values():
        if names := tracked.stored.other_ids:
            tracked.others = tuple(copies[key] for key in map(key_of_name, names) if key in copies)
    return copies
