"""A user's mistakes can be undone."""

from dataclasses import replace

import pytest
from typer.testing import CliRunner

from broker import FluxbrokerError
from broker.cli.main import app
from broker.store.prune import prune
from broker.tables.plain import photometry_frame
from tests.support import alerts_of, assert_current_answer_is_offline_answer, curve_of, store

SURVEYED = curve_of(12)
RIGHT = replace(SURVEYED[4:8], mjd=SURVEYED.mjd[4:8] + 1.0)
WRONG = replace(RIGHT, flux_njy=RIGHT.flux_njy / 4, flux_err_njy=RIGHT.flux_err_njy / 4)


@pytest.fixture
def run(pipeline, tmp_path):
    """Runs a command on an object with 11 points and the survey's redshift."""
    store(pipeline, alerts_of(SURVEYED, redshift=0.3)[:11])

    def command(name, *words, points=None):
        words = [*words, "--database-url", pipeline.settings.database_url.get_secret_value()]
        if points is not None:
            photometry_frame("1", points).to_csv(tmp_path / "mine.csv", index=False)
            words += ["--photometry", tmp_path / "mine.csv"]
        return CliRunner().invoke(app, [name, "1", *map(str, words)], catch_exceptions=False).stdout

    return command


def odds(client):
    return client.look_up("1").facts["probabilities"]


def test_a_later_add_corrects_an_earlier_one_and_outlasts_alerts(run, pipeline, client):
    run("add", points=WRONG)
    misled = odds(client)
    run("add", points=replace(RIGHT, mjd=RIGHT.mjd + 1e-7))
    assert odds(client) != misled
    store(pipeline, alerts_of(SURVEYED)[11:])
    expected = SURVEYED.merged(RIGHT).flux_njy
    assert client.look_up("1").curve.flux_njy == pytest.approx(expected)
    assert run("added").count("lsst") == len(RIGHT)
    assert_current_answer_is_offline_answer(client, "1")


def test_removing_all_that_was_added_brings_the_first_answer_back(run, pipeline, client):
    first = odds(client)
    hiding = replace(SURVEYED[:1], flux_err_njy=SURVEYED.flux_err_njy[:1] * 3)
    run("add", "--redshift", 0.05, points=WRONG.merged(hiding))
    assert client.look_up("1").curve.flux_err_njy[0] == pytest.approx(300)
    assert "redshift is 0.05" in run("added")

    said = run("remove", "--mjd", f"{WRONG.mjd[0]:.3f}", "--band", "lsstg")
    assert "from 15 points" in said.splitlines()[0] and "from 14 points" in said.splitlines()[1]
    run("remove", points=WRONG[1:2])
    assert prune(pipeline.database, 0, dry_run=True)["objects"] == 0
    assert "11 points and redshift 0.3" in run("remove", "--all-points", "--redshift")
    assert (client.look_up("1").curve, odds(client)) == (SURVEYED[:11], first)
    assert prune(pipeline.database, 0, dry_run=True)["objects"] == 1


def test_a_dry_run_shows_the_answer_and_changes_nothing(run, client):
    before = client.history("1"), client.overview().unsent
    tried = run("add", "--dry-run", points=WRONG)
    assert client.history("1").equals(before[0]) and client.overview().unsent == before[1]
    assert "no points of yours" in run("added")
    assert tried.replace("would be", "is now") == run("add", points=WRONG) != tried


def test_what_the_survey_sent_cannot_be_removed_nor_the_future_added(run):
    with pytest.raises(FluxbrokerError, match="no point of yours"):
        run("remove", points=SURVEYED[:1])
    with pytest.raises(FluxbrokerError, match="no redshift of yours"):
        run("remove", "--redshift")
    with pytest.raises(FluxbrokerError, match="in the future"):
        run("add", points=curve_of(2, start=84_000))
