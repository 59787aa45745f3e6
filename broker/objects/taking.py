"""What an alert does to an object, and which answers it asks for. There is no SQL or Kafka here."""

import math
import uuid
from collections.abc import Iterable, Sequence
from functools import partial

from broker.alerts.alert import Alert
from broker.alerts.classification import Classification, Trigger
from broker.alerts.cutouts import cutouts_of
from broker.classifier.questions import Question
from broker.context.merging import better_redshift, merged
from broker.context.record import NO_CONTEXT, Context
from broker.objects.linking import Joint, joint_of, relink
from broker.objects.points import SAME_TIME_DAYS
from broker.objects.timing import without_impossible_dates
from broker.objects.tracking import AlertIds, Asked, Tracked

# People and brokers revise these, and a broker may then send the newest detection again.
REVISED_FACTS = ("tns_name", "tns_type", "sherlock_class")

Companions = Sequence[tuple[Tracked, Alert]]  # other ids, and what a message holds of each


def take(
    tracked: Tracked,
    alert: Alert,
    now_mjd: float = 0.0,
    companions: Companions = (),
    *,
    refresh: bool = True,
) -> None:
    """Ask for an answer as of the alert's time, and for each id's current one if that is not it."""
    _absorb(tracked, alert)
    changed = _absorb_repeats(companions)
    changed += relink(tracked)

    joint, end = joint_of(tracked), alert.mjd + SAME_TIME_DAYS
    known = joint.curve.until(end)
    is_current = len(known) == len(joint.curve) and end >= joint.newest_mjd
    _ask(
        tracked,
        "alert",
        joint._replace(curve=known),
        AlertIds(alert.mjd, alert.alert_id, alert.packet_id),
        now_mjd,
        is_current=is_current,
        sent_ms=alert.sent_ms,
    )
    if not refresh:
        return
    for one in tracked.others if is_current else tracked.ids:
        _ask_current(one, "refresh", joint, now_mjd)
    ask_again([one for one in changed if one not in tracked.ids], "refresh", now_mjd)


def take_repeat(tracked: Tracked, alert: Alert, now_mjd: float, companions: Companions) -> None:
    """A detection that was answered may come again, with another broker's points and context."""
    ask_again(_absorb_repeats([(tracked, alert), *companions]), "refresh", now_mjd)


def ask_again(objects: Iterable[Tracked], trigger: Trigger, now_mjd: float = 0.0) -> None:
    """Once for each id of these objects."""
    done: set[Tracked] = set()
    for tracked in objects:
        if tracked not in done:
            done.update(tracked.ids)
            joint = joint_of(tracked)
            for one in tracked.ids:
                _ask_current(one, trigger, joint, now_mjd)


def _absorb(tracked: Tracked, alert: Alert, *, is_repeat: bool = False) -> None:
    """A late alert, or a repeat, only fills gaps in the context, but for what can be news."""
    before = without_impossible_dates(tracked.now, alert)
    ids = AlertIds(alert.mjd, alert.alert_id, alert.packet_id)
    is_late = ids.mjd <= before.newest.mjd + SAME_TIME_DAYS if is_repeat else ids < before.newest

    def in_order(own: Context) -> tuple[Context, Context]:
        return (alert.context, own) if is_late else (own, alert.context)

    if (hidden := before.hidden_redshift) is not None:
        hidden = NO_CONTEXT.updated(better_redshift(*in_order(hidden)))
    told = merged(*in_order(before.told))
    if abs(ids.mjd - before.newest.mjd) > SAME_TIME_DAYS:  # another visit's may be in another band
        _, newer = in_order(before.told)
        if told.template_flux_njy != newer.template_flux_njy:
            told = told.updated({"template_flux_njy": newer.template_flux_njy})
    if is_repeat and alert.mjd >= before.newest.mjd - SAME_TIME_DAYS:
        told = told.updated({n: v for n, v in alert.context.known.items() if n in REVISED_FACTS})
    tracked.now = before._replace(
        points=before.points.with_alert(alert.curve, alert.withdrawn),
        told=told,
        hidden_redshift=hidden,
        newest=before.newest if is_late else ids,
    )
    held = tracked.waiting.with_cutouts
    if alert.cutouts and (held is None or not alert.mjd <= held.mjd <= tracked.now.newest.mjd):
        tracked.waiting.with_cutouts = alert


def _absorb_repeats(repeats: Companions) -> list[Tracked]:
    """Returns the ids for which they held something new, and those that they have parted."""
    changed = []
    for tracked, alert in repeats:
        before = tracked.now, tracked.others
        _absorb(tracked, alert, is_repeat=True)
        changed += relink(tracked)
        if (tracked.now, tracked.others) != before or _gains_cutouts(tracked, alert):
            changed.append(tracked)
    return changed


def _gains_cutouts(tracked: Tracked, alert: Alert) -> bool:
    """Some brokers send none. Those of an id that has an answer coming are saved with that."""
    stored = tracked.stored
    if tracked.waiting.asked or tracked.waiting.answered or stored.answer is None:
        return False
    is_newer = alert.mjd > (stored.cutouts_mjd or 0.0) + SAME_TIME_DAYS
    return is_newer and stored.answer.is_worth_a_look and cutouts_of(alert) is not None


def _ask_current(tracked: Tracked, trigger: Trigger, joint: Joint, now_mjd: float) -> None:
    last_point = float(joint.curve.mjd[-1]) if len(joint.curve) else -math.inf
    as_of = tracked.now.newest._replace(mjd=max(joint.newest_mjd, last_point))
    _ask(tracked, trigger, joint, as_of, now_mjd, is_current=True)


def _ask(
    tracked: Tracked,
    trigger: Trigger,
    joint: Joint,
    as_of: AlertIds,
    now_mjd: float,
    *,
    is_current: bool,
    sent_ms: int | None = None,
) -> None:
    tracked.change(revision=tracked.now.revision + 1)
    classification = partial(
        Classification,
        id=str(uuid.uuid4()),
        survey=tracked.survey,
        object_id=tracked.object_id,
        other_ids=tracked.other_ids,
        revision=tracked.now.revision,
        trigger=trigger,
        is_current=is_current,
        alert_id=as_of.alert_id,
        packet_id=as_of.packet_id,
        mjd=as_of.mjd,
        alert_sent_ms=sent_ms,
    )
    question, now_mjd = Question(joint.curve, joint.told), max(now_mjd, joint.newest_mjd)
    tracked.waiting.asked.append(Asked(question, joint.last_context, classification, now_mjd))
