"""What an alert adds to what is known of its id."""

from broker.alerts.alert import Alert
from broker.context.merging import better_redshift, merged
from broker.context.record import NO_CONTEXT, Context
from broker.objects.points import SAME_TIME_DAYS
from broker.objects.timing import without_impossible_dates
from broker.objects.tracking import AlertIds, State

# People and brokers revise these, and a broker may then send the newest detection again.
REVISED_FACTS = ("tns_name", "tns_type", "sherlock_class")


def with_alert(state: State, alert: Alert, *, is_repeat: bool = False) -> State:
    """The state with the alert's points and context.

    A late alert, or a repeat, only fills gaps in the context, but for what can be news.
    """
    before = without_impossible_dates(state, alert)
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
    return before._replace(
        points=before.points.with_alert(alert.curve, alert.withdrawn),
        told=told,
        hidden_redshift=hidden,
        newest=before.newest if is_late else ids,
    )
