import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from broker.service.client import Client
from broker.stream.consume import consume_stream
from tests.support import fluxbroker, framed, published, rubin_schema, send, source, wait_for

OLD, NEW = rubin_schema("v11_0"), rubin_schema("v11_1", exposureTime=["null", "float"])


@pytest.fixture
def registry():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            schema = server.schemas.get(int(self.path.removeprefix("/schemas/ids/")))
            status, body = (
                (200, {"schema": json.dumps(schema)}) if schema else (404, {"error_code": 40403})
            )
            if self.headers["Authorization"] != "Basic " + base64.b64encode(b"me:s3cret!").decode():
                status, body = 401, {}
            if server.trouble:
                status, body = server.trouble, "from a proxy"
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.schemas, server.trouble, server.asked = {1100: OLD, 1101: NEW}, None, []
        server.url = f"http://me:s3cret%21@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def packets():
    versions = [(1100, OLD), (1101, NEW), (1100, OLD), (1101, NEW)]
    return [framed(*version, {"diaSource": source(i + 1)}) for i, version in enumerate(versions)]


def test_a_registry_outage_pauses_the_stream_and_dead_letters_nothing(
    new_settings, registry, start_worker
):
    settings = new_settings(partitions=1, schema_registry=registry.url)
    registry.trouble = 503
    worker = start_worker(settings)
    send(settings, packets())
    for registry.trouble in (503, 404, 200):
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
    del registry.schemas[1101]
    send(settings, [*packets(), b"junk"])
    consume_stream(settings, until_idle=True)
    assert (
        fluxbroker("dead-letters", "list", settings=settings).stdout.count("unknown schema id 1101")
        == 2
    )
    registry.schemas[1101] = NEW
    assert (
        "Recovered 2 of 3"
        in fluxbroker("dead-letters", "retry", settings=settings, status=1).stdout
    )
    with Client(settings) as client:
        assert client.overview().alerts == {"answered": 4, "dead_letter": 1}
    last = published(settings)[-1]
    assert (last["objectId"], last["nPointsUsed"]) == ("170587115523932323", 4)
