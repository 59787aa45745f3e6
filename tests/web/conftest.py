import subprocess

import httpx
import pytest

from broker.alerts.received import receive
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.stream.consume import consume_stream
from tests.support import (
    COMMAND,
    HOSTILE_NAME,
    alerts_of,
    curve_of,
    environment,
    packets_of,
    rubin_packet,
    send,
    source,
    store,
    ztf_packet,
)


@pytest.fixture(scope="package")
def site(postgres, kafka, plasticc):
    """`fluxbroker serve`, on a replayed stream and a few awkward objects."""
    names = {"topics": ["web-in"], "output_topic": "web-out", "group": "web"}
    settings = Settings(database_url=postgres.new_database(), kafka=kafka.address, **names)
    items = plasticc[::20]
    send(
        settings,
        packets_of(
            {i.object_id: i.curve for i in items}, {i.object_id: i.context.redshift for i in items}
        ),
    )
    consume_stream(settings, until_idle=True)
    pipeline = Pipeline(settings)
    awkward = ztf_packet(HOSTILE_NAME), rubin_packet(source(2, ra=50.0), [source(1)])
    store(pipeline, [receive(pipeline.decoder, packet, "file") for packet in awkward])
    told = {"host_name": HOSTILE_NAME, "known_kind": "star", "known_as": "RRAB in VSX"}
    store(pipeline, alerts_of(curve_of(4), "twin-a", ra=100.0, real_bogus=0.25, **told))
    store(pipeline, alerts_of(curve_of(2), "twin-b", ra=100.0, dec=-20.0005))
    pipeline.database.close()
    command = [*COMMAND, "serve", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment(settings)
    ) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture
def http(site):
    with httpx.Client(base_url=site, timeout=120, trust_env=False) as client:
        yield client
