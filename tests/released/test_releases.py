"""What a release stored and trained still works. README.md says how the folders were made."""

import json
from contextlib import closing
from pathlib import Path

import pandas as pd
import psycopg2
import pytest
from psycopg2.extras import RealDictCursor

import broker
from broker.context.dust import galactic_latitude
from tests.support import fluxbroker

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/expected.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


@pytest.fixture
def upgraded(release, new_settings):
    """Settings for the release's database, after `fluxbroker db upgrade`."""
    settings = new_settings()
    with closing(connect(settings)) as connection, connection:
        connection.cursor().execute((release / "database.sql").read_text())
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


def test_unsent_answers_go_out_and_the_dead_letter_can_be_recovered(upgraded, release, expected):
    retried = fluxbroker(
        "dead-letters", "retry", "--schemas", release / "schemas", settings=upgraded
    )
    assert "Recovered 1 of 1" in retried.stdout
    lines = fluxbroker("tail", "--all", "--json", settings=upgraded).stdout.splitlines()
    sent = {record["classificationId"]: record for record in map(json.loads, lines)}
    assert len(sent) == len(expected["unsent"]) + 1
    assert_has([sent[row["classificationId"]] for row in expected["unsent"]], expected["unsent"])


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


def test_a_users_merged_point_and_redshift_can_be_removed(upgraded, expected):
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
    found = records(broker.classify(*tables, model=release / "model"))
    for row, then in zip(found, expected["classes"], strict=True):
        # The network works in float32, and processors round it differently.
        assert {name: row[name] for name in then} == pytest.approx(then, abs=1e-5)
