"""One id while its row is locked: as it is stored, as it is now, and what waits to be saved."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from broker.alerts.alert import Alert
from broker.alerts.classification import Classification
from broker.classifier.answer import Answer
from broker.classifier.questions import Question
from broker.context.record import NO_CONTEXT, Context
from broker.objects.points import Points
from broker.objects.remarks import Remark
from broker.photometry.summary import Summary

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
    revision: int = 0  # the next answer's is one more
    has_user_data: bool = False
    parted_from: frozenset[Key] = frozenset()  # this and the next are a user's doing
    joined_with: frozenset[Key] = frozenset()


class Stored(NamedTuple):
    """As it was read from the database."""

    state: State = State()
    other_ids: tuple[str, ...] = ()
    context: Context = NO_CONTEXT  # of its current answer
    top_class: str | None = None
    is_listed: bool = False
    last_part: int = -1  # of its light curve
    cutouts_mjd: float | None = None
    answer: Answer | None = None  # loaded only where a refresh may repeat it


class Asked(NamedTuple):
    question: Question  # its context is what was told, without dust and matches
    last_context: Context  # as the sky last completed it
    classification: Callable[..., Classification]  # lacks what the `Answerer` adds
    now_mjd: float  # to which filters count ages


class Answered(NamedTuple):
    classification: Classification
    facts: dict[str, Any] | None  # for filters to test; None if they should not
    now_mjd: float = 0.0


@dataclass
class Waiting:
    """For the classifier, and then for the database."""

    asked: list[Asked] = field(default_factory=list)
    answered: list[Answered] = field(default_factory=list)
    summary: Summary | None = None  # as of the latest answer
    with_cutouts: Alert | None = None  # the newest of those that it has taken

    def copy(self) -> "Waiting":
        return Waiting(list(self.asked), list(self.answered), self.summary, self.with_cutouts)


class Tracked:
    def __init__(self, row_id: int, key: Key, stored: Stored | None = None) -> None:
        self.id, self.key = row_id, key
        self.stored = stored or Stored()
        self.now = self.stored.state
        self.waiting = Waiting()
        self.others: tuple[Tracked, ...] = ()  # the ids with which it is one object
        self.nearby: tuple[Tracked, ...] = ()  # those with which it could become one
        self.own_remarks: list[Remark] = []  # those that stand

    @property
    def survey(self) -> str:
        return self.key[0]

    @property
    def object_id(self) -> str:
        return self.key[1]

    @property
    def ids(self) -> tuple["Tracked", ...]:
        """All of its object's, itself first."""
        return self, *self.others

    @property
    def other_ids(self) -> tuple[str, ...]:
        return tuple(sorted(name_of_key(other.key) for other in self.others))

    @property
    def remarks(self) -> list[Remark]:
        """Those that stand, under any of its object's ids."""
        return [remark for one in self.ids for remark in one.own_remarks]

    @property
    def is_new(self) -> bool:
        """None of its answers is stored."""
        return not self.stored.state.revision

    @property
    def latest_answer(self) -> Answer:
        return self.waiting.answered[-1].classification.answer

    @property
    def latest_context(self) -> Context:
        return self.waiting.answered[-1].classification.context

    def change(self, **values: Any) -> None:
        self.now = self.now._replace(**values)
