"""After a run with faults: was every promise kept?"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa

from broker.alerts import classification
from broker.alerts.limits import MAX_POINTS_PER_OBJECT
from broker.classifier.offline import classify
from broker.objects.points import KEPT_SHARE
from broker.photometry.curve import LightCurve
from broker.service.client import Client
from broker.service.connect import open_database
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from broker.stream.tail import tail
from broker.tables.plain import photometry_frame

FILTER_TOPIC = "type-ia"  # of the harness's filter
LEAST_KEPT_POINTS = int(KEPT_SHARE * MAX_POINTS_PER_OBJECT)

_ANSWERS = sa.text("""
    SELECT object_id, c.alert_id, trigger, classification_id::text, c.revision = o.revision AS last,
        is_current AND c.top_class IS NOT DISTINCT FROM 'Ia' AS passes
    FROM classifications c JOIN objects o ON o.id = c.object
""")
_PRUNED = sa.text("SELECT object_id, unnest(alert_ids) FROM pruned")
_NEWEST = sa.text("SELECT object_id, alert_mjd FROM objects JOIN pruned USING (object_id, survey)")
_POINTS = sa.text(
    "SELECT object_id, mjd, wavelength_aa, flux_njy, flux_err_njy, detected, flagged "
    "FROM photometry"
)


class Sent(NamedTuple):
    mjd: float
    real_bogus: float | None


class Added(NamedTuple):
    """What was sent besides the alerts."""

    duplicates: int = 0
    garbage: Sequence[bytes] = ()
    expired: int = 0


def audit(
    settings: Settings,
    sent: Mapping[tuple[str, int], Sent],
    curves: Mapping[str, LightCurve],
    added: Added,
) -> tuple[dict[str, int], list[str]]:
    """Figures, and the broken promises. `sent` goes by an object's and an alert's id."""
    with closing(open_database(settings)) as database, database.reading(600) as connection:
        answers, points = (
            pd.DataFrame(connection.execute(query).all()) for query in (_ANSWERS, _POINTS)
        )
        pruned = [(name, alert_id) for name, alert_id in connection.execute(_PRUNED)]
        returned = {row.object_id: row.alert_mjd for row in connection.execute(_NEWEST)}
    with Client(settings) as client:
        state, current = client.overview(), client.objects().set_index("object_id").sort_index()

    newest: dict[str, float] = defaultdict(float)
    best: dict[str, float] = defaultdict(float)
    for (name, _), alert in sent.items():
        newest[name] = max(newest[name], alert.mjd)
        if alert.real_bogus is not None:
            best[name] = max(best[name], alert.real_bogus)
    for name, _ in pruned:  # such an object has only what came after, if it is there at all
        newest.pop(name, None)
    scores = current["real_bogus"].dropna()
    best = {name: score for name, score in best.items() if name in newest}
    expected = {name: curves[name].until(mjd) for name, mjd in (newest | returned).items()}
    stored = {
        name: LightCurve.of(*own.to_numpy()[:, 1:].T) for name, own in points.groupby("object_id")
    }
    for name, curve in expected.items():
        if len(curve) > MAX_POINTS_PER_OBJECT:  # it keeps its newest, and nearly all that it may
            n_kept = np.clip(len(stored[name]), LEAST_KEPT_POINTS, MAX_POINTS_PER_OBJECT)
            expected[name] = curve[-n_kept:]
    table = pd.concat([photometry_frame(name, curve) for name, curve in stored.items()])
    offline = classify(table, current, model=settings.model).set_index("object_id").sort_index()
    odds = [name for name in offline if name.startswith("p_")]

    versions: dict[str, set[bytes]] = defaultdict(set)
    revisions: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    n_messages = 0
    cluster = Cluster.of(settings, output=True)
    for seen in tail(cluster, settings.output_topic):
        record = classification.decode(seen.value)
        versions[name := record["classificationId"]].add(seen.value)
        revisions[record["objectId"]][record["revision"]].add(name)
        n_messages += 1
    filtered = {
        classification.decode(seen.value)["classificationId"]
        for seen in tail(cluster, FILTER_TOPIC)
    }
    last = answers[answers["last"]].set_index("object_id")["classification_id"]
    letters = {seen.key: seen.value for seen in tail(cluster, settings.dead_letter_topic)}
    missing = [body[:20] for body in Counter(added.garbage) - Counter(letters.values())]

    answered = answers[answers["trigger"] == "alert"]
    counts = {
        "answered": len(sent),
        "skipped_duplicate": added.duplicates,
        "dead_letter": len(added.garbage),
    }
    promises = {
        "every alert is answered once": sorted(
            [*zip(answered["object_id"], answered["alert_id"], strict=True), *pruned]
        )
        == sorted(sent),
        f"the counts are {counts}, and not {state.alerts}": state.alerts
        == {k: n for k, n in counts.items() if n},
        f"all garbage is on the dead-letter topic once; missing: {missing[:5]}": not missing
        and len(letters) == len(added.garbage),
        f"{added.expired} alerts expired, and not {state.expired}": state.expired == added.expired,
        "no epoch is stored twice": not points.duplicated(
            ["object_id", "mjd", "wavelength_aa"]
        ).any(),
        "the stored photometry is what was sent": stored == expected,
        "each object has its best real-bogus score": scores[
            scores.index.isin(list(newest))
        ].to_dict()
        == best,
        "each current answer equals `classify`": offline["status"].tolist()
        == current["status"].tolist()
        and np.allclose(offline[odds], current[odds], rtol=0, atol=1e-9, equal_nan=True),
        "the output topic has the stored answers": set(versions)
        >= set(answers["classification_id"]),
        "no revision is used twice": all(
            len(ids) == 1 for own in revisions.values() for ids in own.values()
        ),
        "consumers end on the current answer": all(
            revisions[name][max(revisions[name], default=0)] == {answer}
            for name, answer in last.items()
        ),
        "the filter's topic has all that pass": filtered
        >= set(answers["classification_id"][answers["passes"]]),
        "repeats are byte-identical": all(len(own) == 1 for own in versions.values()),
        "objects are counted once": sum(state.objects.values()) == len(current),
    }
    figures = {
        **{f"alerts {name.replace('_', ' ')}": n for name, n in state.alerts.items()},
        "alerts expired": state.expired,
        "alerts pruned": len(pruned),
        "objects": len(current),
        "objects with dust and scores": int((current["mwebv"] > 0).sum()),
        "points cut from objects past the limit": state.cut_points,
        "points flagged": int(points["flagged"].sum()),
        "answers stored, refreshes included": len(answers),
        "answers pruned, or lost in a restore": len(versions) - len(answers),
        "repeats on the output topic": n_messages - len(versions),
    }
    return figures, [promise for promise, kept in promises.items() if not kept]
