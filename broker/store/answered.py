"""Which alerts have had their answer, even if that has been pruned since."""

from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa

from broker.alerts.alert import Alert
from broker.classifier.answer import HIGHLY_UNUSUAL
from broker.objects.points import SAME_TIME_DAYS
from broker.objects.repeats import Earlier, has_stand_in, possible_ids
from broker.objects.tracking import Key, Stored
from broker.store.bulk import id_list
from broker.store.database import Connection

# LIMIT keeps each a lookup. Without statistics, Postgres would join them by reading every answer.
_BY_ID = sa.text("""
    SELECT * FROM unnest(CAST(:objects AS bigint[]), CAST(:alerts AS bigint[])) AS asked (id, alert)
    WHERE (
        SELECT true FROM classifications
        WHERE object = asked.id AND alert_id = asked.alert AND trigger = 'alert' LIMIT 1
    ) OR (SELECT true FROM pruned LIMIT 1) AND (
        SELECT asked.alert = ANY(alert_ids) FROM objects JOIN pruned USING (object_id, survey)
        WHERE objects.id = asked.id LIMIT 1
    )
""")
_TIMES = sa.text("""
    SELECT object, mjd FROM classifications
    WHERE object = ANY(CAST(:objects AS bigint[])) AND trigger = 'alert'
    UNION ALL
    SELECT id, unnest(alert_mjds) FROM objects JOIN pruned USING (object_id, survey)
    WHERE id = ANY(CAST(:objects AS bigint[]))
""")
_WORTH_A_LOOK = sa.text("""
    SELECT id FROM objects JOIN classifications AS c ON object = id
    WHERE id = ANY(CAST(:objects AS bigint[])) AND c.revision = objects.revision
        AND (forecast_as IS NOT NULL OR c.unusual >= :least)
""").bindparams(least=HIGHLY_UNUSUAL)


def before(
    connection: Connection, objects: Mapping[Key, Stored], alerts: Sequence[Alert]
) -> Earlier:
    """Only an alert that is not its object's newest yet can be a repeat under another id."""
    pairs, without_id, with_cutouts = [], set[int](), set[int]()
    for alert in alerts:
        stored = objects[alert.key]
        if stored.is_new or alert.mjd <= stored.state.newest.mjd + SAME_TIME_DAYS:
            pairs += [(stored.id, alert_id) for alert_id in possible_ids(alert)]
            if has_stand_in(alert):
                without_id.add(stored.id)
            if alert.cutouts:
                with_cutouts.add(stored.id)
        else:
            pairs.append((stored.id, alert.alert_id))
    ids = among(connection, pairs)
    repeated = with_cutouts & ({owner for owner, _ in ids} | without_id)
    worth_a_look = (
        connection.scalars(_WORTH_A_LOOK, {"objects": id_list(repeated)}) if repeated else ()
    )
    return Earlier(ids, _times(connection, without_id), set(worth_a_look))


def among(connection: Connection, pairs: Sequence[tuple[int, int]]) -> set[tuple[int, int]]:
    """Those of these pairs of an object's row id and an alert id that have been stored."""
    given = {"objects": id_list(one for one, _ in pairs), "alerts": id_list(a for _, a in pairs)}
    return {(owner, alert) for owner, alert in connection.execute(_BY_ID, given)}


def _times(connection: Connection, owners: Collection[int]) -> list[tuple[int, float]]:
    """Of all the alerts of the objects in these rows."""
    rows = connection.execute(_TIMES, {"objects": id_list(owners)}) if owners else ()
    return [(owner, mjd) for owner, mjd in rows]
