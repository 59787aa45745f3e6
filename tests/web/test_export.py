import io
from contextlib import ExitStack

import httpx
import pandas as pd
import pytest

from broker.bench.workload import filled_database
from broker.service.settings import Settings
from broker.web.downloads import MAX_EXPORTS
from tests.support import wait_for
from tests.web.conftest import serving


@pytest.fixture(scope="module")
def crowded(postgres):
    for site in serving(Settings(database_url=filled_database(postgres, 30_000))):
        with httpx.Client(base_url=site, timeout=120, trust_env=False) as client:
            yield client


@pytest.mark.slow
def test_a_long_list_is_counted_and_exported_whole(crowded):
    table = pd.read_parquet(io.BytesIO(crowded.get("/api/export?format=parquet").content))
    assert table.object_id.nunique() == len(table) == 30_000
    assert "<b>30,000</b> objects" in crowded.get("/objects").text
    assert "<b>27,000</b> objects" in crowded.get("/objects?survey=rubin").text
    assert "<b>3,000</b> objects" in crowded.get("/objects?survey=ztf&count=all").text


@pytest.mark.slow
def test_readers_who_stall_hold_up_no_page_and_free_their_places_when_they_leave(crowded):
    with ExitStack() as stalled:
        for _ in range(MAX_EXPORTS):
            reply = stalled.enter_context(crowded.stream("GET", "/api/export?format=json"))
            assert reply.status_code == 200
        assert crowded.get("/api/export?survey=none").status_code == 429
        assert crowded.get("/objects").status_code == 200
    wait_for(lambda: crowded.get("/api/export?survey=none").status_code == 200, 60)
