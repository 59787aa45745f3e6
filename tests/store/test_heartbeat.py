"""Slow work keeps its transaction, and a frozen or hung process loses it."""

import signal
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa

from broker.base.errors import Outage
from broker.objects.routing import Outgoing
from broker.service.revise import revise
from broker.store import heartbeat, outbox
from broker.store.database import Database
from tests.support import alerts_of, curve_of, store, wait_for, watch_fits

OTHERS = """
    SELECT state_change FROM pg_stat_activity WHERE state = 'idle in transaction'
    AND datname = current_database() AND pid != pg_backend_pid()
"""
HOLD = """
import sys
from broker.store.database import Database
with Database(sys.argv[1], stall_seconds=3).writing():
    print("holding", flush=True)
    input()
"""


@pytest.fixture
def url(pipeline):
    return pipeline.settings.database_url.get_secret_value()


@pytest.fixture
def silent_since(url):
    """Gives the time from which Postgres counts an open transaction's silence, if there is one."""

    def look():
        with database.reading() as connection:
            return connection.scalar(sa.text(OTHERS))

    with closing(Database(url)) as database:
        yield look


@pytest.mark.parametrize("work", ["batch", "command"])
def test_postgres_hears_from_a_transaction_that_is_held_up_by_a_first_use(
    work, pipeline, client, silent_since, monkeypatch
):
    alerts, heard = alerts_of(curve_of(2)), set()
    store(pipeline, alerts[:1])

    def compiling(curve):
        """It lasts until the silence has been broken twice, however long that takes."""
        wait_for(lambda: heard.add(silent_since()) or len(heard - {None}) >= 3, 60)

    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.05)
    watch_fits(monkeypatch, compiling)
    if work == "batch":
        store(pipeline, alerts[1:])
    else:
        revise(pipeline, [("rubin", "1")], "reclassify")
    assert len(heard - {None}) >= 3
    assert client.history("1").revision.tolist() == [1, 2]
    assert silent_since() is None


def test_beats_disturb_no_copy_and_no_savepoint(pipeline, client, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0)
    with pipeline.database.writing() as connection:
        for _ in range(100):
            outbox.add(connection, [Outgoing("topic", "key", "{}", bytes(1_000))] * 10)
            with pytest.raises(sa.exc.DataError), connection.begin_nested():
                connection.execute(sa.text("SELECT 1 / 0"))
    assert client.overview().unsent == 1_000


def test_a_frozen_process_loses_its_transaction(url, silent_since):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, url], **pipes) as process:
        try:
            assert process.stdout.readline() == b"holding\n"
            process.send_signal(signal.SIGSTOP)
            wait_for(lambda: silent_since() is None)
        finally:
            process.kill()


def test_work_that_has_hung_loses_its_transaction(url, silent_since, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.01)
    monkeypatch.setattr(heartbeat, "LONGEST_SECONDS", 0.05)
    database = Database(url, stall_seconds=0.5)
    with closing(database), pytest.raises(Outage), database.writing() as connection:
        wait_for(lambda: silent_since() is None, 60)
        connection.execute(sa.select(1))
