import json

import pytest

import broker
from broker.local.server import free_ports
from tests.support import alerts_of, curve_of, flagged_point, fluxbroker, store

LONG_ID = "170587115523932323"


@pytest.fixture
def run(pipeline, tmp_path):
    store(
        pipeline,
        alerts_of(curve_of(8), LONG_ID, redshift=0.3, ra=10.0)
        + alerts_of(flagged_point(), "2", ra=200.0),
    )
    return lambda *words, **more: fluxbroker(
        *words, settings=pipeline.settings, cwd=tmp_path, **more
    )


def test_query_gives_a_table_csv_or_json_with_whole_ids(run):
    table = run("query").stdout
    assert LONG_ID in table and "too_few_detections" in table
    assert (
        run("query", "--cone", 10, -20, 5, "--format", "CSV")
        .stdout.splitlines()[1]
        .startswith(f"{LONG_ID},")
    )
    (row,) = json.loads(run("query", "--min-probability", 0, "--format", "json").stdout)
    assert row["object_id"] == LONG_ID


def test_a_filter_can_be_tried_on_stored_objects(run, tmp_path):
    (tmp_path / "s.toml").write_text('[filters.here]\ntopic = "here"\npositions = [[200, -20]]\n')
    found = json.loads(run("query", "-c", "s.toml", "--filter", "here", "--format", "json").stdout)
    assert [row["object_id"] for row in found] == ["2"]


@pytest.mark.parametrize(("name", "n_answers"), [(LONG_ID, 8), ("2", 1)])
def test_show_prints_the_history_and_saves_a_plot(run, tmp_path, name, n_answers):
    assert run("show", name, "--magnitudes").stdout.count(" alert ") == n_answers
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_a_spectrum_is_the_same_from_the_database_and_from_a_table(run, client, tmp_path):
    client.photometry(LONG_ID).to_csv(tmp_path / "in.csv", index=False)
    stored = run("spectrum", LONG_ID, "--day", 10).stdout
    assert stored == run("spectrum", LONG_ID, "--day", 10, "--lightcurves", "in.csv").stdout
    assert len(stored.splitlines()) == 51


def test_added_photometry_and_redshift_are_used_and_outlast_later_alerts(
    run, pipeline, client, tmp_path
):
    (tmp_path / "mine.csv").write_text(
        "Night of 3 March\nMJD;Filter;Mag;Mag err\n60018,5;sdssg;20,6;0,03\n"
    )
    run("add", LONG_ID, "--photometry", "mine.csv", "--redshift", 0.05)
    store(pipeline, alerts_of(curve_of(9), LONG_ID, redshift=0.3)[-1:])
    history, points = client.history(LONG_ID), client.photometry(LONG_ID)
    assert history[["trigger", "redshift"]][-3:].to_numpy().tolist() == [
        ["alert", 0.3],
        ["user", 0.05],
        ["alert", 0.05],
    ]
    assert "sdssg" in set(points.band)
    offline = broker.classify(points, client.objects())
    assert history["p_Ia"].iloc[-1] == pytest.approx(offline["p_Ia"][0])


def test_reclassify_keeps_the_earlier_answers(run, client, tmp_path):
    before = client.history(LONG_ID)
    assert "Reclassified 2 objects" in run("reclassify", "--model", "ztf").stdout
    (tmp_path / "z.csv").write_text(f"object_id,redshift\n{LONG_ID},0.07\nunknown,0.1\n")
    assert "1 objects in z.csv are not stored" in run("reclassify", "--redshifts", "z.csv").stderr
    after = client.history(LONG_ID)
    assert after[:8].classification_id.tolist() == before.classification_id.tolist()
    assert after[8:][["model", "redshift"]].to_numpy().tolist() == [["ztf", 0.3], ["lsst", 0.07]]
    assert (client.overview().unsent, sum(client.overview().objects.values())) == (12, 2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("classify missing.csv -o out.csv", "missing.csv: No such file"),
        ("classify junk.csv -o out.csv", "junk.csv has no header"),
        ("classify junk.csv -o junk.csv", "is an input"),
        ("classify junk.csv -o out.csv --model best", "no model 'best'"),
        ("inspect junk.csv", "not an Avro container"),
        (
            "query --database-url postgresql://me:s3cret@127.0.0.1:{port}/db",
            "Postgres is unavailable",
        ),
        ("query --database-url postgresql://me:s3@cret@127.0.0.1/db", "%40"),
        ("query --database-url mysql://me:s3cret@127.0.0.1/db", "postgresql://"),
        ("query --min-probability 70", "min_probability"),
        ("query -c junk.csv", "cannot read the settings"),
        ("show nobody", "no object 'nobody'"),
        ("consume", "say where Kafka is"),
        ("consume --kafka 127.0.0.1:{port} -X sasl.password=s3cret", "cannot reach Kafka"),
        ("consume --kafka 127.0.0.1:{port} -X no.such.option=1", "no.such.option"),
        ("consume --kafka 127.0.0.1:{port} -X acks=0", "could be lost"),
    ],
)
def test_a_users_mistake_gets_one_clear_line(pipeline, tmp_path, words, cause):
    (tmp_path / "junk.csv").write_text("not a table\n")
    words = words.format(port=free_ports(1)[0]).split()
    (line,) = fluxbroker(
        *words, settings=pipeline.settings, cwd=tmp_path, status=1
    ).stderr.splitlines()
    assert line.startswith("error: ") and cause in line
    assert "cret" not in line
