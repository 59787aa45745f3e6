"""What a release stored and trained still works. README.md says how the folders were made."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg2
import pytest
import sqlalchemy as sa
from psycopg2.extras import RealDictCursor

import broker
from broker.alerts.output_schemas import OWN_SCHEMA, current
from broker.alerts.topics import OUTPUT
from broker.context.dust import galactic_latitude
from broker.objects.selection import Selection
from broker.photometry.summary import Summary
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.store import refused
from broker.store.tables import outbox
from broker.stream.cluster import Cluster
from broker.stream.tail import tail
from tests.support import (
    alerts_of,
    assert_current_answer_is_offline_answer,
    curve_of,
    fluxbroker,
    store,
)

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/expected.json"))
BEFORE_FINGERPRINTS = [folder for folder in RELEASES if folder.name < "0.3.0"]

# Revisions leap in a database that sees that it has been restored.
AS_IF_IN_PLACE = """DO $$ BEGIN IF to_regclass('marks') IS NOT NULL THEN
    UPDATE marks SET n = (oid::bigint << 31) # 'marks'::regclass::oid::bigint
    FROM pg_database WHERE datname = current_database() AND name = 'identity';
END IF; END $$"""


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


@pytest.fixture
def upgraded(release, new_settings):
    """Settings for the release's database, after `fluxbroker db upgrade`."""
    return restored(release / "database.sql", new_settings())


def restored(dump, settings):
    with closing(connect(settings)) as connection, connection:
        connection.cursor().execute(dump.read_text())
    with closing(connect(settings)) as connection, connection:
        connection.cursor().execute(AS_IF_IN_PLACE)
    fluxbroker("db", "upgrade", settings=settings)
    return settings


def connect(settings):
    return psycopg2.connect(settings.database_url.get_secret_value())


def photometry_view(settings):
    with closing(connect(settings)) as connection:
        cursor = connection.cursor(cursor_factory=RealDictCursor)
        cursor.execute("SELECT * FROM photometry ORDER BY survey, object_id, mjd, wavelength_aa")
        return cursor.fetchall()


def assert_has(found, rows):
    """Exactly those rows, in the columns that the release had. Later ones add others."""
    kept = pd.DataFrame(found)[list(rows[0])]
    assert [{name: as_json(value) for name, value in row.items()} for row in records(kept)] == rows


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def as_json(value):
    return value.tz_convert("UTC").isoformat() if isinstance(value, pd.Timestamp) else value


def test_every_point_answer_and_class_is_found(upgraded, expected):
    assert_has(photometry_view(upgraded), expected["view"])
    with broker.Client(upgraded) as client:
        stored = [{k: v for k, v in row.items() if k != "age_days"} for row in expected["objects"]]
        assert_has(listed := client.objects(), stored)
        newest = listed.groupby("survey").last_mjd.transform("max")
        assert listed.age_days.tolist() == pytest.approx(list(newest - listed.first_mjd), abs=10)
        assert listed.galactic_latitude.tolist() == pytest.approx(
            list(map(galactic_latitude, listed.ra, listed.dec))
        )
        for name, points in expected["photometry"].items():
            assert_has(client.photometry(name), points)
            assert_has(client.history(name), expected["history"][name])
        for top_class in {row["top_class"] for row in expected["objects"]} - {None}:
            members = [row for row in expected["objects"] if row["top_class"] == top_class]
            assert list(client.objects(top_class).object_id) == [m["object_id"] for m in members]

    status = json.loads(fluxbroker("status", "--json", settings=upgraded).stdout)
    for name in ("unsent", "alerts", "objects"):
        assert status[name] == expected["status"][name]


def test_stored_answers_can_be_ranked_as_supernovae(upgraded, expected):
    with broker.Client(upgraded) as client:
        ranked = client.objects(probability_of="supernova")
        answers = client.history(ranked).dropna(subset="top_class")
    assert len(ranked) == sum(row["top_class"] is not None for row in expected["objects"])
    assert ranked.supernova_probability.is_monotonic_decreasing
    for table in (ranked, answers):
        supernova = 1 - table.p_other.fillna(0)
        assert table.supernova_probability.tolist() == pytest.approx(supernova.tolist())
        assert (table.forecast_as == "supernova").tolist() == (supernova >= 0.2).tolist()


def test_unsent_answers_go_out_and_the_dead_letter_can_be_recovered(upgraded, release, expected):
    retried = fluxbroker(
        "dead-letters", "retry", "--schemas", release / "schemas", settings=upgraded
    )
    assert "Recovered 1 of 1" in retried.stdout
    lines = fluxbroker("tail", "--all", "--json", settings=upgraded).stdout.splitlines()
    sent = {record["classificationId"]: record for record in map(json.loads, lines)}
    # The recovered alert lies on another id, so both get an answer.
    assert len(sent) == len(expected["unsent"]) + 2
    assert_has([sent[row["classificationId"]] for row in expected["unsent"]], expected["unsent"])


@pytest.mark.parametrize("release", BEFORE_FINGERPRINTS, ids=lambda folder: folder.name)
def test_what_was_left_unsent_gets_no_fingerprint_and_new_answers_get_this_releases(
    upgraded, expected
):
    with closing(Pipeline(upgraded).database) as database, database.writing() as connection:
        unsent = connection.execute(sa.select(outbox).order_by(outbox.c.id)).all()
        refused.set_aside(connection, OUTPUT, [unsent[0].id], "as if the release had met a refusal")
    with broker.Client(upgraded) as client:
        assert set(client.objects()[["release", "prior", "catalogs"]].stack()) == {"unknown"}
        fluxbroker("refused", "retry", settings=upgraded)
        fluxbroker("reclassify", settings=upgraded)
        assert set(client.objects().release) == {f"fluxbroker {broker.__version__}"}
    sent = {seen.value: seen.headers for seen in tail(Cluster.of(upgraded), upgraded.output_topic)}
    for row, then in zip(unsent, expected["unsent"], strict=True):
        headers = sent.pop(bytes(row.value))
        assert headers == json.loads(row.headers) == {"schema": OWN_SCHEMA}
        assert broker.decode(row.value, headers)["classificationId"] == then["classificationId"]
    new = {"schema": OWN_SCHEMA, "fingerprint": current().fingerprint}
    assert list(sent.values()) == [new] * len(expected["objects"])


def test_later_alerts_respect_withdrawals_repeats_and_a_users_data(upgraded, release, expected):
    fluxbroker("consume", release / "later", settings=upgraded)
    assert_has(photometry_view(upgraded), expected["view_later"])
    with broker.Client(upgraded) as client:
        for name, answers in expected["history_later"].items():
            assert_has(client.history(name), answers)


def test_reclassify_gives_real_objects_their_dust_and_leaves_plasticc_alone(upgraded):
    fluxbroker("reclassify", settings=upgraded)
    with broker.Client(upgraded) as client:
        objects = client.objects().set_index("survey")
    assert (objects.loc[["rubin", "ztf"], "mwebv"] > 0).all()
    assert objects.loc["plasticc", ["mwebv", "redshift_source"]].tolist() == [0, "user"]
    assert objects.loc["elasticc", ["simulated", "redshift_source"]].tolist() == [True, "survey"]


def test_a_users_point_and_redshift_can_be_removed(upgraded, expected):
    (own,) = [row for row in expected["view"] if row["mjd"] == 60_013.1]
    epoch = "--mjd", 60_013.1, "--band", "sdssr"
    fluxbroker("remove", f"rubin:{own['object_id']}", *epoch, settings=upgraded)
    assert_has(photometry_view(upgraded), [row for row in expected["view"] if row is not own])

    (name,) = [name for name in expected["history"] if name.startswith("plasticc:")]
    fluxbroker("remove", name, "--redshift", settings=upgraded)
    with broker.Client(upgraded) as client:
        *_, surveys, users, cleared = records(client.history(name))
    assert cleared["redshift"] == surveys["redshift"] != users["redshift"]


def test_the_transferred_model_gives_the_same_probabilities(release, expected):
    tables = release / "lightcurves.csv", release / "metadata.csv"
    found = records(broker.classify(*tables, model=release / "model", flux_unit="nJy"))
    for row, then in zip(found, expected["classes"], strict=True):
        then.pop("release", None)  # that of the code which gives the answer
        # The network works in float32, and processors round it differently.
        assert {name: row[name] for name in then} == pytest.approx(then, abs=1e-5)


@pytest.fixture(scope="module")
def site(postgres):
    """A client for 0.2.0's other database, upgraded by a process without its catalogue."""
    dump = Path(__file__).parent / "0.2.0" / "site.sql"
    with broker.Client(restored(dump, Settings(database_url=postgres.new_database()))) as client:
        yield client


def test_the_upgrade_links_the_ids_of_one_object_and_keeps_its_cutouts(site):
    listed = site.objects().set_index("object_id")
    assert listed.other_ids[listed.other_ids != ""].to_dict() == {"twin": "ztf:ZTF23twin"}
    assert sum(site.overview().objects.values()) == len(listed) == 5
    assert listed.n_detections["twin"] == 12
    assert_current_answer_is_offline_answer(site, "twin")
    recorded = json.loads((Path(__file__).parent / "0.2.0" / "expected.json").read_text())
    assert site.look_up("twin").cutouts.science.hex() == recorded["site"]["science_cutout"]


def test_the_upgrade_frees_a_pinned_object_and_sets_a_wrong_clock_back(site):
    pinned = site.look_up("pinned")
    np.testing.assert_allclose(pinned.curve.columns, curve_of(6).columns, rtol=1e-12)
    assert pinned.history[-1]["mjd"] == pinned.facts["last_mjd"] == curve_of(6).mjd[-1]
    assert site.page(Selection(), None, 1).now_mjd["ztf"] == curve_of(12).mjd[10]


def test_matches_notices_and_what_was_pruned_outlast_the_upgrade(site):
    assert site.overview().unsent_notices == {"team": 7}
    fluxbroker("reclassify", "star", settings=site.settings)
    assert site.look_up("star").facts["known_as"] == "V1 in variables"
    with closing((pipeline := Pipeline(site.settings)).database):
        outcome = store(pipeline, alerts_of(curve_of(3), "pruned", ra=70.0))
    assert +outcome.totals == {"alerts:skipped_duplicate": 3}


@pytest.fixture(scope="module")
def team_site(postgres):
    """A client for 0.3.0's other database, upgraded."""
    dump = Path(__file__).parent / "0.3.0" / "site.sql"
    with broker.Client(restored(dump, Settings(database_url=postgres.new_database()))) as client:
        yield client


def test_the_upgrade_parts_different_sources_but_not_what_a_user_joined(team_site):
    listed = team_site.objects().set_index("object_id")
    linked = listed.other_ids[listed.other_ids != ""]
    assert sorted(linked) == ["rubin:joined-a", "ztf:ZTF23twin"]
    assert sum(team_site.overview().objects.values()) == len(listed) == 11
    assert listed.mark.dropna().to_dict() == {"star": "junk", "twin": "good"}
    for name in ("by-the-star", "image-a"):
        assert listed.n_detections[name] == 12
        assert_current_answer_is_offline_answer(team_site, name)


def test_the_upgrade_counts_each_objects_nights(team_site):
    listed = team_site.objects()
    counted = [Summary.of(curve).n_nights for curve in team_site.curves(list(listed.object_id))]
    assert listed.n_nights.tolist() == counted and max(counted) > 1


def test_the_upgrade_flags_rubins_zeros_and_keeps_ztfs_limits(team_site):
    flagged = [row for row in photometry_view(team_site.settings) if row["flagged"]]
    assert [(row["object_id"], row["mjd"]) for row in flagged] == [("zeros", 59_990)]
    assert len(team_site.photometry("zeros")) == 14
    assert_current_answer_is_offline_answer(team_site, "zeros")


def test_reclassify_sets_aside_a_redshift_that_a_release_believed(team_site):
    fluxbroker("reclassify", "far", settings=team_site.settings)
    facts = team_site.look_up("far").facts
    assert facts["redshift"] is None and facts["redshift_set_aside"].startswith("4 from Sherlock")


def test_remarks_logins_and_maps_outlast_the_upgrade(team_site):
    then = json.loads((Path(__file__).parent / "0.3.0" / "expected.json").read_text())["site"]
    assert_has(team_site.remarks(), then["remarks"])
    for now, recorded in zip(team_site.skymaps.listed(), then["skymaps"], strict=True):
        assert {name: now[name] for name in recorded} == pytest.approx(recorded)
    assert team_site.accounts.by_token(then["token"]).name == "ada"
    assert team_site.accounts.log_in("ada", then["password"], "127.0.0.1")
