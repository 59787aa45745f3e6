import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from broker import Client, FluxbrokerError
from broker.alerts.registry import Registry
from broker.base.errors import Outage
from broker.objects.filters import Filter
from broker.stream.cluster import Cluster
from broker.stream.consume import consume_stream
from broker.stream.tail import tail
from tests.support import (
    body,
    curve_of,
    fluxbroker,
    framed,
    packets_of,
    published,
    rubin_schema,
    send,
    source,
    wait_for,
)

OLD, NEW = rubin_schema("v11_0"), rubin_schema("v11_1", exposureTime=["null", "float"])
PASSWORD = "s3cret/with#odd?signs@!"
NOT_FOUND = {"error_code": 40403, "message": "Schema not found"}


@pytest.fixture
def registry():
    """Gives its `entries` by path. Its `trouble` is a status and a body to send instead."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            entry = server.entries.get(self.path.partition("?")[0])
            status, text = (200, json.dumps(entry)) if entry else (404, json.dumps(NOT_FOUND))
            login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
            if self.headers["Authorization"] != f"Basic {login}":
                status, text = 401, "{}"
            status, text = server.trouble or (status, text)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        def do_POST(self):
            entry = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.append(self.path.partition("?")[0])
            server.entries["/schemas/ids/77"] = entry
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"id": 77}')

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.entries = {"/schemas/ids/1100": entry_of(OLD), "/schemas/ids/1101": entry_of(NEW)}
        server.trouble, server.asked = None, []
        server.url = f"http://me:{quote(PASSWORD, safe='')}@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def entry_of(schema, **more):
    return {"schema": json.dumps(schema), **more}


def packets():
    versions = [(1100, OLD), (1101, NEW), (1100, OLD), (1101, NEW)]
    return [framed(*version, {"diaSource": source(i + 1)}) for i, version in enumerate(versions)]


@pytest.mark.parametrize(
    "trouble",
    [
        (503, "down for maintenance"),
        (503, json.dumps(NOT_FOUND)),
        (404, "<html>no such page: 40403</html>"),
        (404, '{"error_code": 404}'),
        (401, f"wrong password {PASSWORD}"),
        (200, "<html>please log in</html>"),
        (200, ""),
        (200, "{}"),
        (200, '{"schema": "{cut short"}'),
    ],
)
def test_any_failure_but_no_such_schema_is_an_outage_that_can_end(registry, trouble):
    client, registry.trouble = Registry(registry.url), trouble
    with pytest.raises(Outage) as outage:
        client.reader(1100)
    assert "s3cret" not in str(outage.value)
    registry.trouble = None
    assert client.reader(1100) is not None
    assert client.reader(7) is None


def test_a_password_works_unescaped_and_stays_out_of_a_refused_connection(registry):
    client = Registry(f"http://me:{PASSWORD}@127.0.0.1:{registry.server_port}/")
    assert client.reader(1100) is not None
    registry.shutdown()
    registry.server_close()
    with pytest.raises(Outage, match=r"registry at http://127\.0\.0\.1:\d+: .*refused") as outage:
        client.reader(1101)
    assert "s3cret" not in str(outage.value)


def test_an_address_without_its_scheme_is_refused():
    with pytest.raises(FluxbrokerError, match="must start with http"):
        Registry(f"me:{PASSWORD}@127.0.0.1")


def test_a_schema_may_refer_to_others_and_a_missing_one_is_an_outage(registry):
    trigger, *others = OLD["fields"]
    name = "lsst.v11_0.diaSource"
    registry.entries["/schemas/ids/5"] = entry_of(
        OLD | {"fields": [trigger | {"type": name}, *others]},
        references=[{"name": name, "subject": "source", "version": 2}],
    )
    with pytest.raises(Outage):
        Registry(registry.url).reader(5)
    registry.entries["/subjects/source/versions/2"] = entry_of(
        trigger["type"] | {"name": name}, subject="source", version=2, id=4
    )
    alert = Registry(registry.url).reader(5).read_whole(body(OLD, {"diaSource": source()}))
    assert alert.object_id == "170587115523932323"


def test_a_registry_outage_pauses_the_stream_and_dead_letters_nothing(
    new_settings, registry, start_worker
):
    settings = new_settings(partitions=1, schema_registry=registry.url)
    registry.trouble = 503, "from a proxy"
    worker = start_worker(settings)
    send(settings, packets())
    for status in (503, 404, 200):
        registry.trouble = status, "from a proxy"
        registry.asked.clear()
        wait_for(lambda: registry.asked)
    registry.trouble = None
    wait_for(lambda: len(published(settings)) == 4)
    with Client(settings) as client:
        assert client.overview().alerts == {"answered": 4}
    assert registry.asked.count("/schemas/ids/1101") == 1
    assert "cannot reach the schema registry" in worker.log() and "s3cret" not in worker.log()


def test_dead_letters_of_an_unknown_schema_are_listed_and_recovered(new_settings, registry):
    settings = new_settings(partitions=1, schema_registry=registry.url)
    del registry.entries["/schemas/ids/1101"]
    send(settings, [*packets(), b"junk"])
    consume_stream(settings, until_idle=True)
    assert (
        fluxbroker("dead-letters", "list", settings=settings).stdout.count("unknown schema id 1101")
        == 2
    )
    registry.entries["/schemas/ids/1101"] = entry_of(NEW)
    assert (
        "Recovered 2 of 3"
        in fluxbroker("dead-letters", "retry", settings=settings, status=1).stdout
    )
    with Client(settings) as client:
        assert client.overview().alerts == {"answered": 4, "dead_letter": 1}
    last = published(settings)[-1]
    assert (last["objectId"], last["nPointsUsed"]) == ("170587115523932323", 4)


def test_standard_tools_read_each_topic_in_its_own_format(new_settings, registry):
    tag = registry.server_port
    filters = {n: Filter(topic=f"{n}{tag}", output_format=n) for n in ("json", "fluxbroker")}
    settings = new_settings(
        output_format="registry", output_schema_registry=registry.url, filters=filters
    )
    send(settings, packets_of({"1": curve_of(3)}))
    consume_stream(settings, until_idle=True)
    assert registry.asked == [f"/subjects/{settings.output_topic}-value/versions"]
    topics = settings.output_topic, f"json{tag}", f"fluxbroker{tag}"
    with_id, text, _ = (list(tail(Cluster.of(settings), topic))[-1].value for topic in topics)

    url = {"url": f"http://127.0.0.1:{tag}", "basic.auth.user.info": f"me:{PASSWORD}"}
    context = SerializationContext(settings.output_topic, MessageField.VALUE)
    record = AvroDeserializer(SchemaRegistryClient(url))(with_id, context)
    assert (record["revision"], record["context"]["simulated"]) == (3, True)
    times = {n: round(1000 * record[n].timestamp()) for n in ("alertSentAt", "classifiedAt")}
    assert json.loads(text) == record | times
    assert [published(settings, topic)[-1] for topic in topics] == [record, record | times, record]
