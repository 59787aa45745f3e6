"""Decide what a batch of alerts asks of the classifier. All that depends on their order is here.

That is repeats, late alerts, revisions, ids that link or part, and the surveys' clocks. There is no
SQL, Kafka or arithmetic, and nothing that a plan is given is changed: to start over, make another.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.cutouts import cutouts_of
from broker.alerts.received import DeadLetter, Received
from broker.objects import counted
from broker.objects.asking import Asked, ask_at, ask_current
from broker.objects.clock import Clock, Tick
from broker.objects.linking import Place, note_neighbours, relink
from broker.objects.points import SAME_TIME_DAYS
from broker.objects.repeats import Earlier, Taken
from broker.objects.taking import with_alert
from broker.objects.timing import believable
from broker.objects.tracking import Key, Stored, Tracked, working_copies

_UNSET_CLOCK = Clock()


class Offer(NamedTuple):
    alert: Alert
    message: Received  # in which it came
    is_first: bool = True  # and not delivered again after a fault, so it has not been counted


class Past(NamedTuple):
    """What the database knows of a batch's objects."""

    objects: Mapping[Key, Stored]
    clocks: Mapping[str, Clock] = {}
    earlier: Earlier = Earlier()


class Plan:
    """Read `questions` to its end. The attributes then say what the batch has done."""

    def __init__(self, past: Past, places: Mapping[Key, Collection[Place]] = {}) -> None:
        """`places` has the positions that the batch's alerts give."""
        self.objects = working_copies(past.objects)
        note_neighbours(self.objects, places)
        self.ticks: dict[str, list[Tick]] = defaultdict(list)  # that move each survey's clock
        self.with_cutouts: dict[Tracked, Alert] = {}  # each id's newest
        self.totals: Counter[str] = Counter()
        self.refused: list[DeadLetter] = []
        self._clocks = dict(past.clocks)
        self._worth_a_look = past.earlier.worth_a_look
        self._taken = Taken(past.earlier)
        self._stale: dict[Tracked, float] = {}  # whose last answer is not current, and the time

    def questions(self, offers: Iterable[Offer]) -> Iterator[Asked]:
        """One for each new alert, and then a refresh for each id that needs one."""
        for alert, message, is_first in offers:
            if alert.skipped:
                self.totals[counted.skipped(alert.skipped)] += is_first
            elif self._taken.has((tracked := self.objects[alert.key]).id, alert):
                self.totals[counted.skipped("duplicate")] += is_first
                self._take_repeat(tracked, alert)
            else:
                try:
                    believed = believable(alert, tracked.now.newest.mjd)
                except Unreadable as error:
                    self.refused.append(message.as_dead_letter(str(error)))
                else:
                    yield self._take(tracked, believed)
        yield from ask_current(self._stale, "refresh")
        self.totals[counted.CUT_POINTS] = sum(one.now.points.n_cut for one in self.objects.values())

    def _take(self, tracked: Tracked, alert: Alert) -> Asked:
        now_mjd, companions = self._now_for(tracked, alert), self._companions(alert)
        self._absorb(tracked, alert, is_repeat=False)
        changed = self._absorb_repeats(companions) + relink(tracked)
        asked = ask_at(tracked, alert, now_mjd)
        self._note_stale([tracked, *changed], now_mjd)
        if asked.is_current:
            del self._stale[tracked]
        self._note_time(alert)
        self._taken.add(tracked.id, alert)
        self.totals[counted.ANSWERED] += 1
        self.totals[counted.DROPPED_POINTS] += alert.n_dropped
        return asked

    def _take_repeat(self, tracked: Tracked, alert: Alert) -> None:
        """A detection that was answered may come again, with another broker's points and facts."""
        if not tracked.now.newest.mjd:  # it has been pruned, and a repeat must not bring it back
            return
        with suppress(Unreadable):
            alert = believable(alert, tracked.now.newest.mjd)
            now_mjd = self._now_for(tracked, alert)
            self._note_stale(self._absorb_repeats([alert, *self._companions(alert)]), now_mjd)

    def _companions(self, alert: Alert) -> list[Alert]:
        """What the message holds of other ids. The first of a survey starts its clock."""
        found = []
        for companion in alert.companions:
            with suppress(Unreadable):  # its date is no reason to refuse the alert
                found.append(believable(companion, self.objects[companion.key].now.newest.mjd))
                if companion.survey not in self._clocks:
                    self._note_time(companion)
        return found

    def _absorb(self, tracked: Tracked, alert: Alert, *, is_repeat: bool) -> None:
        tracked.now = with_alert(tracked.now, alert, is_repeat=is_repeat)
        held = self.with_cutouts.get(tracked)
        if alert.cutouts and (held is None or not alert.mjd <= held.mjd <= tracked.now.newest.mjd):
            self.with_cutouts[tracked] = alert

    def _absorb_repeats(self, repeats: Sequence[Alert]) -> list[Tracked]:
        """Returns the ids for which they held something new, and those that they have parted."""
        changed = []
        for alert in repeats:
            tracked = self.objects[alert.key]
            before = tracked.now, tracked.others
            self._absorb(tracked, alert, is_repeat=True)
            changed += relink(tracked)
            if (tracked.now, tracked.others) != before or self._gains_cutouts(tracked, alert):
                changed.append(tracked)
        return changed

    def _gains_cutouts(self, tracked: Tracked, alert: Alert) -> bool:
        """Some brokers send none. Those of an id that has an answer coming are saved with that."""
        if tracked.is_asked or tracked.id not in self._worth_a_look:
            return False
        is_newer = alert.mjd > (tracked.stored.cutouts_mjd or 0.0) + SAME_TIME_DAYS
        return is_newer and cutouts_of(alert) is not None

    def _note_stale(self, changed: Iterable[Tracked], now_mjd: float) -> None:
        for tracked in changed:
            for one in tracked.ids:
                self._stale[one] = now_mjd

    def _now_for(self, tracked: Tracked, alert: Alert) -> float:
        return max([self._clocks.get(i.survey, _UNSET_CLOCK).now_for(alert) for i in tracked.ids])

    def _note_time(self, alert: Alert) -> None:
        clock, tick = self._clocks.get(alert.survey, _UNSET_CLOCK), Tick.of(alert)
        if (later := clock.after(tick)) is not clock:
            self._clocks[alert.survey] = later
            self.ticks[alert.survey].append(tick)


def questions_of(alerts: Sequence[Alert]) -> Iterator[Asked]:
    """What these alerts would ask of an empty database."""
    past = Past({alert.key: Stored(row) for row, alert in enumerate(alerts)})
    return Plan(past).questions(Offer(alert, Received([alert])) for alert in alerts)
