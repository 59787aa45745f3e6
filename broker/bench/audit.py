"""After a run with faults: was every promise kept?"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa

from broker.alerts import classification
from broker.alerts.alert import Alert
from broker.alerts.limits import MAX_POINTS_PER_OBJECT
from broker.bench.wrapped import Sighting
from broker.classifier.offline import classify
from broker.context.record import Context
from broker.objects.points import KEPT_SHARE, SAME_TIME_DAYS, Points, joint_curve
from broker.objects.sameness import are_two_sources, may_be_one_source
from broker.objects.tracking import State
from broker.photometry.curve import NO_POINTS, LightCurve
from broker.service.client import Client
from broker.service.connect import open_database
from broker.service.frames import objects_frame
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from broker.stream.tail import tail
from broker.tables.plain import photometry_frame

FILTER_TOPIC = "type-ia"  # of the harness's filter
LEAST_KEPT_POINTS = int(KEPT_SHARE * MAX_POINTS_PER_OBJECT)

_ANSWERS = sa.text("""
    SELECT object_id, c.alert_id, trigger, classification_id::text, c.revision = o.revision AS last
    FROM classifications c JOIN objects o ON o.id = c.object
""")
_PRUNED = sa.text("SELECT object_id, unnest(alert_ids) FROM pruned")
_NEWEST = sa.text("SELECT object_id, alert_mjd FROM objects JOIN pruned USING (object_id, survey)")
_POINTS = sa.text(
    "SELECT object_id, mjd, wavelength_aa, flux_njy, flux_err_njy, detected, flagged "
    "FROM photometry"
)

Promises = dict[str, bool]  # whether each was kept


class Sent(NamedTuple):
    """One detection."""

    object_id: str
    alert_id: int  # or 0, if its message had none
    mjd: float
    real_bogus: float | None

    @classmethod
    def of(cls, alert: Alert) -> "Sent":
        return cls(alert.object_id, alert.alert_id, alert.mjd, alert.context.real_bogus)


class Added(NamedTuple):
    """What was sent besides the alerts."""

    duplicates: int = 0
    garbage: Sequence[bytes] = ()
    expired: int = 0


class _Found:
    """What the database holds at the end."""

    def __init__(self, settings: Settings) -> None:
        with closing(open_database(settings)) as database, database.reading(600) as connection:
            self.answers, self.points = (
                pd.DataFrame(connection.execute(query).all()) for query in (_ANSWERS, _POINTS)
            )
            self.pruned = [(name, alert_id) for name, alert_id in connection.execute(_PRUNED)]
            self.returned = {row.object_id: row.alert_mjd for row in connection.execute(_NEWEST)}
        self.curves = {
            name: LightCurve.of(*own.to_numpy()[:, 1:].T)
            for name, own in self.points.groupby("object_id")
        }
        with Client(settings) as client:
            self.state, self.listed = client.overview(), client.objects()
            others = " ".join(self.listed["other_ids"]).split()
            unlisted = objects_frame([client.look_up(name).facts for name in others])
        each_id = pd.concat([self.listed, unlisted])
        self.current = each_id.set_index("object_id").sort_index()


def audit(
    settings: Settings,
    sent: Sequence[Sent],
    curves: Mapping[str, LightCurve],
    added: Added,
    pairs: Sequence[tuple[Sighting, Sighting]] = (),
) -> tuple[dict[str, int], list[str]]:
    """Figures, and the broken promises. `pairs` has the ids that lie close to each other."""
    found, cluster = _Found(settings), Cluster.of(settings, output=True)
    output = [seen.value for seen in tail(cluster, settings.output_topic)]
    stored = [pair for pair in pairs if all(one.object_id in found.curves for one in pair)]
    same = [pair for pair in stored if _are_one_source(found, pair)]
    linked = {a.object_id: b.object_id for pair in same for a, b in (pair, pair[::-1])}
    promises = (
        _each_alert_counts_once(found, sent, added)
        | _garbage_is_kept(cluster, settings, added)
        | _photometry_is_whole(found, sent, curves)
        | _answers_are_right(found, linked, settings)
        | _answers_are_published(found, output, cluster)
    )
    state, n_published = found.state, len(set(output))
    figures = {
        **{f"alerts {name.replace('_', ' ')}": n for name, n in state.alerts.items()},
        "alerts expired": state.expired,
        "alerts pruned": len(found.pruned),
        "objects": len(found.listed),
        "objects under two ids": len(same),
        "close pairs that are two objects": len(stored) - len(same),
        "objects with dust and scores": int((found.listed["mwebv"] > 0).sum()),
        "points cut from objects past the limit": state.cut_points,
        "points flagged": int(found.points["flagged"].sum()),
        "answers stored, refreshes included": len(found.answers),
        "answers pruned, or lost in a restore": n_published - len(found.answers),
        "repeats on the output topic": len(output) - n_published,
    }
    return figures, [promise for promise, kept in promises.items() if not kept]


def _are_one_source(found: _Found, pair: tuple[Sighting, Sighting]) -> bool:
    """By their final points, whichever order those came in."""
    one, other = (State(Points(found.curves[s.object_id]), Context(s.ra, s.dec)) for s in pair)
    return may_be_one_source(one, other) and not are_two_sources(one, other)


def _each_alert_counts_once(found: _Found, sent: Sequence[Sent], added: Added) -> Promises:
    rows = found.answers[found.answers["trigger"] == "alert"]
    answered = Counter([*zip(rows["object_id"], rows["alert_id"], strict=True), *found.pruned])
    counts = {
        "answered": len(sent),
        "skipped_duplicate": added.duplicates,
        "dead_letter": len(added.garbage),
    }
    state = found.state

    def n_answers(one: Sent) -> int:
        """Under its id, or under its time if it came first without one."""
        second = math.floor(one.mjd * 86_400)
        return sum(answered[one.object_id, i] for i in (one.alert_id, -second, -second - 1))

    return {
        "every alert is answered once": answered.total() == len(sent)
        and all(n_answers(one) == 1 for one in sent),
        f"the counts are {counts}, and not {state.alerts}": state.alerts == +Counter(counts),
        f"{added.expired} alerts expired, and not {state.expired}": state.expired == added.expired,
        "objects are counted once": sum(state.objects.values()) == len(found.listed),
    }


def _garbage_is_kept(cluster: Cluster, settings: Settings, added: Added) -> Promises:
    letters = {seen.key: seen.value for seen in tail(cluster, settings.dead_letter_topic)}
    missing = [body[:20] for body in Counter(added.garbage) - Counter(letters.values())]
    is_kept = not missing and len(letters) == len(added.garbage)
    return {f"all garbage is on the dead-letter topic once; missing: {missing[:5]}": is_kept}


def _photometry_is_whole(
    found: _Found, sent: Sequence[Sent], curves: Mapping[str, LightCurve]
) -> Promises:
    newest: dict[str, float] = defaultdict(float)
    best: dict[str, float] = defaultdict(float)
    for one in sent:
        newest[one.object_id] = max(newest[one.object_id], one.mjd)
        if one.real_bogus is not None:
            best[one.object_id] = max(best[one.object_id], one.real_bogus)
    for name, _ in found.pruned:  # such an object has only what came after, if it is there at all
        newest.pop(name, None)
    expected = {
        name: curves[name].until(mjd + SAME_TIME_DAYS)
        for name, mjd in (newest | found.returned).items()
    }
    for name, curve in expected.items():
        if len(curve) > MAX_POINTS_PER_OBJECT:  # it keeps its newest, and nearly all that it may
            n_kept = np.clip(len(found.curves[name]), LEAST_KEPT_POINTS, MAX_POINTS_PER_OBJECT)
            expected[name] = curve[-n_kept:]
    wrong = sorted(
        name
        for name in expected.keys() | found.curves.keys()
        if not _are_alike(expected.get(name, NO_POINTS), found.curves.get(name, NO_POINTS))
    )
    scores, epoch = found.current["real_bogus"].dropna(), ["object_id", "mjd", "wavelength_aa"]
    return {
        "no epoch is stored twice": not found.points.duplicated(epoch).any(),
        f"the stored photometry is what was sent; wrong: {wrong[:5]}": not wrong,
        "each object has its best real-bogus score": {
            name: best[name] for name in best.keys() & newest
        }
        == scores[scores.index.isin(list(newest))].to_dict(),
    }


def _are_alike(one: LightCurve, other: LightCurve) -> bool:
    """But for the rounding of Julian dates and of magnitudes."""
    if len(one) != len(other) or (one.flagged != other.flagged).any():
        return False
    is_on_time = np.allclose(one.mjd, other.mjd, rtol=0, atol=1e-8)
    return bool(is_on_time and np.allclose(one.columns[1:], other.columns[1:], rtol=1e-8, atol=0))


def _answers_are_right(found: _Found, linked: Mapping[str, str], settings: Settings) -> Promises:
    def whole(name: str) -> LightCurve:
        ids = {name, linked.get(name, name)}
        surveys = found.current["survey"]
        return joint_curve({(surveys[one], one): Points(found.curves[one]) for one in ids})

    joint = {name: whole(name) for name in found.curves}
    table, current = pd.concat(map(photometry_frame, joint, joint.values())), found.current
    offline = classify(table, current, model=settings.model).set_index("object_id").sort_index()
    odds = [name for name in offline if name.startswith("p_")]
    others = current["other_ids"][current["other_ids"] != ""]
    return {
        "ids of one object are linked, and no others": linked
        == {name: ids.partition(":")[2] for name, ids in others.items()},
        "a list shows each object once": len(found.listed) == len(current) - len(linked) // 2,
        "each current answer equals `classify`": list(offline["status"]) == list(current["status"])
        and bool(np.allclose(offline[odds], current[odds], rtol=0, atol=1e-9, equal_nan=True)),
    }


def _answers_are_published(found: _Found, output: Sequence[bytes], cluster: Cluster) -> Promises:
    versions: dict[str, set[bytes]] = defaultdict(set)
    revisions: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    passing = set[str]()  # the filter does not ask for first alerts
    for value in output:
        record = classification.decode(value)
        versions[name := record["classificationId"]].add(value)
        revisions[record["objectId"]][record["revision"]].add(name)
        if record["isCurrent"] and record["topClass"] == "Ia" and record["nDetections"] > 1:
            passing.add(name)
    filtered = {
        classification.decode(seen.value)["classificationId"]
        for seen in tail(cluster, FILTER_TOPIC)
    }
    answers, ids = found.answers, found.answers["classification_id"]
    last = answers[answers["last"]].set_index("object_id")["classification_id"]
    return {
        "the output topic has the stored answers": set(versions) >= set(ids),
        "no revision is used twice": all(
            len(used) == 1 for own in revisions.values() for used in own.values()
        ),
        "consumers end on the current answer": all(
            revisions[name][max(revisions[name], default=0)] == {answer}
            for name, answer in last.items()
        ),
        "the filter's topic has all that pass": filtered >= passing & set(ids),
        "repeats are byte-identical": all(len(own) == 1 for own in versions.values()),
    }
