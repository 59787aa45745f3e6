"""After a run with faults: was every promise kept?"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa

from broker.alerts import classification
from broker.classifier.offline import classify
from broker.photometry.curve import LightCurve
from broker.service.client import Client
from broker.service.connect import open_database
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from broker.stream.tail import tail
from broker.tables.plain import photometry_frame

_ANSWERS = sa.text("""
    SELECT object_id, c.alert_id, trigger, classification_id::text
    FROM classifications c JOIN objects o ON o.id = c.object
""")
_POINTS = sa.text(
    "SELECT object_id, mjd, wavelength_aa, flux_njy, flux_err_njy, detected, flagged "
    "FROM photometry"
)


class Sent(NamedTuple):
    mjd: float
    real_bogus: float | None


def audit(
    settings: Settings,
    sent: Mapping[tuple[str, int], Sent],
    curves: Mapping[str, LightCurve],
    n_duplicates: int,
    n_garbage: int,
) -> tuple[dict[str, int], list[str]]:
    """Figures, and the broken promises. `sent` goes by an object's and an alert's id."""
    with closing(open_database(settings)) as database, database.reading(600) as connection:
        answers, points = (
            pd.DataFrame(connection.execute(query).all()) for query in (_ANSWERS, _POINTS)
        )
    with Client(settings) as client:
        state, current = client.overview(), client.objects().set_index("object_id").sort_index()

    newest: dict[str, float] = defaultdict(float)
    best: dict[str, float] = defaultdict(float)
    for (name, _), alert in sent.items():
        newest[name] = max(newest[name], alert.mjd)
        if alert.real_bogus is not None:
            best[name] = max(best[name], alert.real_bogus)
    expected = {name: curves[name].until(mjd) for name, mjd in newest.items()}
    stored = {
        name: LightCurve.of(*own.to_numpy()[:, 1:].T) for name, own in points.groupby("object_id")
    }
    table = pd.concat([photometry_frame(name, curve) for name, curve in stored.items()])
    offline = classify(table, current, model=settings.model).set_index("object_id").sort_index()
    odds = [name for name in offline if name.startswith("p_")]

    versions: dict[str, set[bytes]] = defaultdict(set)
    n_messages = 0
    cluster = Cluster.of(settings, output=True)
    for seen in tail(cluster, settings.output_topic):
        name = classification.decode(seen.value)["classificationId"]
        versions[name].add(seen.value)
        n_messages += 1
    letters = {seen.key for seen in tail(cluster, settings.dead_letter_topic)}

    answered = answers[answers["trigger"] == "alert"]
    counts = {"answered": len(sent), "skipped_duplicate": n_duplicates, "dead_letter": n_garbage}
    promises = {
        "every alert is answered once": sorted(
            zip(answered["object_id"], answered["alert_id"], strict=True)
        )
        == sorted(sent),
        f"the counts are {counts}, and not {state.alerts}": state.alerts
        == {k: n for k, n in counts.items() if n},
        "all garbage is on the dead-letter topic": len(letters) == n_garbage,
        "no epoch is stored twice": not points.duplicated(
            ["object_id", "mjd", "wavelength_aa"]
        ).any(),
        "the stored photometry is what was sent": stored == expected,
        "each object has its best real-bogus score": current["real_bogus"].dropna().to_dict()
        == best,
        "each current answer equals `classify`": offline["status"].tolist()
        == current["status"].tolist()
        and np.allclose(offline[odds], current[odds], rtol=0, atol=1e-9, equal_nan=True),
        "the output topic has the stored answers": set(versions)
        == set(answers["classification_id"]),
        "repeats are byte-identical": all(len(own) == 1 for own in versions.values()),
        "objects are counted once": sum(state.objects.values()) == len(current),
    }
    figures = {
        **{f"alerts {name.replace('_', ' ')}": n for name, n in state.alerts.items()},
        "objects": len(current),
        "objects with dust and scores": int((current["mwebv"] > 0).sum()),
        "points flagged": int(points["flagged"].sum()),
        "answers stored, refreshes included": len(answers),
        "repeats on the output topic": n_messages - len(versions),
    }
    return figures, [promise for promise, kept in promises.items() if not kept]
