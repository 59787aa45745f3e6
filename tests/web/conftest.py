import re
import shutil
import subprocess

import httpx
import pytest
from playwright.sync_api import sync_playwright

from broker.alerts.received import receive
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.stream.consume import consume_files, consume_stream
from tests.support import (
    COMMAND,
    HOSTILE_NAME,
    alerts_of,
    curve_of,
    environment,
    flagged_point,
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
    store(pipeline, alerts_of(curve_of(2), "twin-b", ra=100.0, dec=-20.0007))
    store(pipeline, alerts_of(flagged_point(), "no-class", ra=110.0))
    pipeline.database.close()
    yield from serving(settings)


@pytest.fixture(scope="package")
def real_site(postgres, data):
    """On real packets of ZTF and Rubin, whose newest are months apart, and some awkward objects."""
    schemas = data / "alerts/schemas/rubin"
    settings = Settings(database_url=postgres.new_database(), schemas=schemas)
    packets = (
        "ztf/ZTF21abiuvdk",
        "ztf/finkclient_31_alerts.avro",
        "ztf/pitt_ZTF18abeoiol_1703210126115010063.avro",
        "rubin/finkclient_7_alerts.avro",
        "rubin/alerce_900_169298433221853273.avro",
    )
    consume_files(settings, [data / "alerts" / name for name in packets])
    pipeline = Pipeline(settings)
    store(pipeline, alerts_of(curve_of(3, start=61_300), "months-later", tns_name="AT 2026xyz"))
    seasons = (
        curve_of(30, start=60_400)
        .merged(curve_of(4, start=60_000))
        .merged(curve_of(3, start=61_100))
    )
    store(pipeline, alerts_of(seasons, "seasons", ra=20.0)[-1:])
    for survey in ("rubin", "ztf"):
        store(pipeline, alerts_of(curve_of(2), "shared", survey=survey, ra=30.0 + len(survey)))
    pipeline.database.close()
    yield from serving(settings)


def serving(settings, *flags):
    command = [*COMMAND, "serve", "--port", "0", *flags]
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


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Debian's chromium package")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def page(request, browser):
    """On the module's `SITE`. Afterwards: nothing failed, or came from a user or from elsewhere."""
    site, trouble = request.getfixturevalue(request.module.SITE), []
    viewport, is_phone = {"width": request.param, "height": 800}, request.param < 500
    tab = browser.new_page(base_url=site, viewport=viewport, has_touch=is_phone)
    tab.set_default_timeout(120_000)
    tab.on("request", lambda r: r.url.startswith((site, "blob:")) or trouble.append(r.url))
    tab.on("dialog", lambda dialog: trouble.append(dialog.message))
    tab.on("pageerror", lambda error: trouble.append(error.message))
    refusal = re.compile("status of (400|401|403|409|422|503)|ERR_FAILED")
    tab.on(
        "console", lambda m: m.type != "error" or refusal.search(m.text) or trouble.append(m.text)
    )
    yield tab
    tab.close()
    assert trouble == []
