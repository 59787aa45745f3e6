"""An object's page, beside drawing that object's figure on the server."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np
from starlette.requests import Request

from broker.bench import night, writes
from broker.bench.measure import Measure, ratios, seconds_per_call
from broker.local.postgres import Postgres
from broker.local.services import scratch_folder
from broker.plots.objects import object_figure
from broker.plots.style import png
from broker.service.client import Client
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.web.app import create_app
from broker.web.object_page import object_page

N_ALERTS = 60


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
    yield Measure(f"the page of a supernova with {N_ALERTS} alerts", [1e3 * s for s in pages], "ms")
    yield Measure("… faster than drawing its figure by", ratios(figures, pages), "×")
