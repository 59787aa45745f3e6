"""A site without an output cluster keeps a bounded number of messages, and can discard them."""

import pytest
import sqlalchemy as sa

from broker import Client
from broker.alerts.topics import DEAD_LETTERS, OUTPUT
from broker.objects.routing import Outgoing
from broker.service.connect import open_database
from broker.service.settings import Settings
from broker.store import outbox, refused, unclaimed
from broker.stream.consume import consume_files, stream_worker
from broker.stream.upkeep import Upkeep
from tests.support import alerts_of, curve_of, fluxbroker, packets_of, published, store


@pytest.fixture
def consume(tmp_path, monkeypatch):
    """Reads one more alert from a file, without Kafka, and gives the number of unsent messages."""
    monkeypatch.setattr(unclaimed, "KEPT_MESSAGES", 2)
    packets = iter(packets_of({"1": curve_of(12)}))

    def read(settings):
        (file := tmp_path / "alert.avro").write_bytes(next(packets).data)
        consume_files(Settings(database_url=settings.database_url), [file])
        with Client(settings) as client:
            return client.overview().unsent

    return read


def let_days_pass(settings, days):
    database = open_database(settings)
    with database.writing() as connection:
        earlier = f"UPDATE counters SET n = n - {days * 86_400} WHERE name = 'output seen'"
        assert connection.execute(sa.text(earlier)).rowcount == 1
    database.close()


def test_after_a_week_only_the_newest_messages_wait_and_every_answer_stays(new_settings, consume):
    settings = new_settings()
    assert [consume(settings) for _ in range(3)] == [1, 2, 3]
    let_days_pass(settings, 6)
    assert consume(settings) == 4
    let_days_pass(settings, 2)
    assert [consume(settings) for _ in range(2)] == [2, 2]
    assert "Sent 2." in fluxbroker("refused", "retry", settings=settings).stdout
    assert [message["revision"] for message in published(settings)] == [5, 6]
    with Client(settings) as client:
        assert len(client.history("1")) == 6


def test_nothing_is_discarded_while_any_worker_has_an_output(new_settings, consume):
    settings = new_settings()
    consume(settings)
    let_days_pass(settings, 30)
    with stream_worker(settings) as (worker, source):
        assert [consume(settings) for _ in range(2)] == [2, 3]
        let_days_pass(settings, 30)
        Upkeep(worker.pipeline, worker.send, worker.tally, source).do_what_is_due()
        assert consume(settings) == 4


def test_messages_that_no_worker_has_tried_can_be_listed_and_dropped(pipeline, client):
    store(pipeline, alerts_of(curve_of(4)))
    listed = fluxbroker("refused", "list", settings=pipeline.settings).stdout
    assert listed.split()[3:7] == ["classifications", "4", "no", "worker"]
    said = fluxbroker("refused", "drop", "classifications", settings=pipeline.settings).stdout
    assert (said, client.overview().unsent) == ("Dropped 4.\n", 0)
    assert len(client.history("1")) == 4


def test_the_oldest_of_a_topic_are_dropped_first_whether_refused_or_not(pipeline):
    topics = [DEAD_LETTERS, OUTPUT, OUTPUT, OUTPUT, OUTPUT]
    with pipeline.database.writing() as connection:
        outbox.add(connection, [Outgoing(t, str(i), "{}", b"") for i, t in enumerate(topics, 1)])
        refused.set_aside(connection, OUTPUT, [2, 3], "too large")
        assert outbox.waiting(connection)[OUTPUT] == ("too large", 4)
    assert [outbox.drop(pipeline.database, OUTPUT, n) for n in (1, 2)] == [1, 2]
    with pipeline.database.reading() as connection:
        assert connection.scalars(sa.text("SELECT key FROM outbox ORDER BY id")).all() == ["1", "5"]
