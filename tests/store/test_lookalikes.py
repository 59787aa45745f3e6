import io
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from broker.base.errors import FluxbrokerError
from broker.objects.filters import Filter
from broker.service.client import Client
from broker.web.app import create_app
from tests.scripted import SCRIPT, add, scripted
from tests.support import fluxbroker

POINTS = np.random.default_rng(0).normal(size=(30, 16)).astype(np.float16).astype(float)


@pytest.fixture(scope="module")
def site(postgres):
    """Object i is at point i, and every third is a star. Object 0 has a second id."""
    script = {
        str(i): SCRIPT["far" if i % 3 else "star"] | {"embedding": tuple(point.tolist())}
        for i, point in enumerate(POINTS)
    }
    script |= {"foreign": script["0"] | {"embedding_version": "two"}, "own": SCRIPT["own"]}
    pipeline = scripted(postgres, script)
    for number, name in enumerate(script):
        add(pipeline, name, ra=float(number))
    add(pipeline, "twin", like="0", ra=0.0)
    with closing(pipeline.database), Client(pipeline.settings) as client:
        yield client


def by_distance(number):
    distances = pd.Series(np.linalg.norm(POINTS - POINTS[number], axis=1))
    return distances.drop(number).sort_values()


@pytest.mark.parametrize("name", ["0", "twin"])
def test_the_nearest_come_first_without_the_object_itself_or_another_networks(site, name):
    found, expected = site.objects(like=name), by_distance(0)
    assert found.object_id.tolist() == list(map(str, expected.index))
    assert found.dissimilarity.tolist() == pytest.approx(expected.tolist(), abs=1e-3)


@pytest.mark.parametrize("spare", [-3, 0, 100])  # too small a ball, one that serves, and none
def test_conditions_hold_however_few_of_the_nearest_meet_them(site, monkeypatch, spare):
    monkeypatch.setattr("broker.store.lookalikes.SAMPLE_SPARE", spare)
    monkeypatch.setattr("broker.store.lookalikes.PART_ROWS", 7)
    stars = [str(i or "twin") for i in by_distance(1).index if i % 3 == 0]
    for limit in (4, 20):
        assert site.objects("other", like="1", limit=limit).object_id.tolist() == stars[:limit]
    assert site.objects(like="1", max_magnitude=5).empty


def test_the_box_loses_none_of_the_nearest(site, monkeypatch):
    monkeypatch.setattr("broker.store.lookalikes.SAMPLE_SPARE", 0)
    for number in range(1, len(POINTS)):
        found = site.objects(like=str(number), limit=3)
        expected = by_distance(number)[:3].tolist()
        assert found.dissimilarity.tolist() == pytest.approx(expected, abs=1e-3)


def test_what_cannot_be_compared_is_refused_with_the_cause(site):
    for conditions, words in (
        ({"like": "own"}, "own has no embedding"),
        ({"like": "nobody"}, "no object 'nobody' is stored"),
        ({"like": "1", "sort": "brightest"}, "the most similar first"),
    ):
        with pytest.raises(FluxbrokerError, match=words):
            site.objects(**conditions)
    with pytest.raises(FluxbrokerError, match="no test for a filter"):
        Filter.of(topic="t", like="1")
    assert site.objects(like="foreign").empty


def test_the_command_the_api_and_the_pages_list_the_same(site):
    expected = site.objects(like="1", limit=3).object_id.tolist()
    asked = "query", "--like", "1", "--limit", 3, "--format", "csv"
    table = pd.read_csv(io.StringIO(fluxbroker(*asked, settings=site.settings).stdout), dtype=str)
    assert table.object_id.tolist() == expected

    http = TestClient(create_app(site), base_url="http://localhost")
    rows = http.get("/api/objects?like=rubin:1&limit=3").json()["objects"]
    assert [row["object_id"] for row in rows] == expected
    own_page = http.get("/objects/1").text
    assert 'href="/objects?like=rubin:1"' in own_page and "0.50 ± 0.05 estimate" in own_page
    assert "like=" not in http.get("/objects/own").text
    page = http.get("/objects?like=rubin:1&limit=3&min_unusual=0&min_z_estimate=").text
    places = [page.index(f'href="/objects/rubin:{name}"') for name in expected]
    assert places == sorted(places) and "Dissimilarity" in page
    assert "Dissimilarity" not in http.get("/objects?like=&sort=luminous").text
