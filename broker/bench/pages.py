"""An object's page, beside drawing that object's figure on the server."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection

import numpy as np
from starlette.requests import Request

from broker.base.errors import FluxbrokerError
from broker.bench import night, writes
from broker.bench.measure import Measure, ratios, seconds_per_call
from broker.local.postgres import Postgres
from broker.local.services import scratch_folder
from broker.plots.objects import object_figure
from broker.plots.style import png
from broker.service.client import Client
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.web.app import create_app, serving_on_loopback
from broker.web.object_page import object_page

N_ALERTS = 60
N_USERS = 20


def _longest_waits(client: Client, path: str, repeats: int) -> list[float]:
    """Of users who all ask a running server for that page at the same moment."""
    with serving_on_loopback(client) as address, ThreadPoolExecutor(N_USERS) as pool:

        def visit(_: int) -> None:
            with closing(HTTPConnection(address, timeout=120)) as connection:
                connection.request("GET", path)
                reply = connection.getresponse()
                if not (reply.read() and reply.status == HTTPStatus.OK):
                    raise FluxbrokerError(f"the benchmark's page gave HTTP {reply.status}")

        def crowd() -> None:
            list(pool.map(visit, range(N_USERS)))

        crowd()  # warm
        return [seconds_per_call(crowd, 1) for _ in range(repeats)]


def run(repeats: int) -> Iterator[Measure]:
    with scratch_folder() as folder, Postgres(folder / "postgres") as postgres:
        (schemas := folder / "schemas").mkdir()
        (camera := night.Camera(None)).write_schema(schemas)
        settings = Settings(database_url=postgres.new_database(), schemas=schemas)
        supernova = night.thing(0, night.TONIGHT_MJD + np.arange(N_ALERTS), 0, is_supernova=True)
        with closing((pipeline := Pipeline(settings, create=True)).database):
            alerts = [pipeline.decoder.decode(p.data)[0] for p in camera.packets(supernova, 0)]
            writes.store(pipeline, alerts)
        with Client(settings) as client:
            request = Request({"type": "http", "app": create_app(client), "query_string": b""})
            page = partial(object_page, request, client, alerts[0].object_id)
            stored = client.look_up(alerts[0].object_id)

            def figure() -> bytes:
                return png(object_figure(stored.curve, stored.history))

            page(), figure()  # warm
            pages, figures = (
                [seconds_per_call(f, 1) for _ in range(repeats)] for f in (page, figure)
            )
            waits = _longest_waits(client, f"/objects/{alerts[0].object_id}", repeats)
    yield Measure(f"the page of a supernova with {N_ALERTS} alerts", [1e3 * s for s in pages], "ms")
    yield Measure("… faster than drawing its figure by", ratios(figures, pages), "×")
    yield Measure(f"the longest wait of {N_USERS} users who ask at once", waits, "s")
    yield Measure("… of the time of one page", ratios(waits, pages), "×")
