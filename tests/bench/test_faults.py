from dataclasses import replace

import sqlalchemy as sa

from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.bench import faults
from broker.bench.audit import FILTER_TOPIC, Added, Sent, audit
from broker.objects.filters import Filter
from broker.service.connect import open_database
from broker.stream.consume import consume_stream
from tests.support import curve_of, packets_of, send


def test_every_promise_holds_through_each_kind_of_fault():
    report = faults.run(n_alerts=6_000, n_faults=16, seed=1)
    assert report.broken == []
    assert report.figures["alerts answered"] == 6_008  # with those of the object past its limit
    assert report.figures["points cut from objects past the limit"] > 0
    assert report.figures["objects with dust and scores"] > 10
    assert report.figures["objects under two ids"] > 5
    assert report.figures["close pairs that are two objects"] > 5
    assert report.figures["detections sent through two brokers"] > 20
    assert report.figures["points flagged"] > 10
    assert sum(name.startswith("faults:") for name in report.figures) == 16
    assert report.figures["alerts expired"] > 0 and report.figures["alerts pruned"] > 0
    assert report.figures["retries with back-off"] > 0


def test_the_audit_notices_a_lost_alert_and_a_wrong_answer(new_settings):
    settings, curves = new_settings(), {"1": curve_of(5)}
    settings.filters = {"ia": Filter(topic=FILTER_TOPIC, classes=["Ia"])}
    packets = packets_of(curves)
    alerts = [Decoder(Schemas()).decode(packet.data)[0] for packet in packets]
    sent = list(map(Sent.of, alerts))
    send(settings, [*packets[:2], replace(packets[2], data=b"lost"), *packets[3:]])
    consume_stream(settings, until_idle=True)
    database = open_database(settings)
    with database.writing() as connection:
        connection.execute(sa.text("UPDATE objects SET revision = 2"))
    database.close()
    broken = audit(settings, sent, curves, Added(garbage=[b"lost"]))[1]
    assert {"every alert is answered once", "each current answer equals `classify`"} < set(broken)
