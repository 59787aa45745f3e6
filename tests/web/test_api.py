import io
import re
from urllib.parse import quote

import pandas as pd
import pytest
import pyvo
from astropy.io import votable
from astropy.table import Table

from tests.support import HOSTILE_NAME

LONG_ID = "170587115523932323"


def test_every_format_has_the_same_objects_with_every_digit(http):
    def get(kind):
        return http.get("/api/objects", params={"limit": 500, "format": kind})

    ids = [row["object_id"] for row in get("json").json()["objects"]]
    assert {LONG_ID, HOSTILE_NAME} < set(ids)
    assert pd.read_parquet(io.BytesIO(get("parquet").content)).object_id.tolist() == ids
    assert (
        list(Table.read(io.BytesIO(get("votable").content), format="votable")["object_id"]) == ids
    )
    in_csv = pd.read_csv(io.BytesIO(get("csv").content), dtype=str).object_id.tolist()
    assert in_csv == [f"'{name}" if name == HOSTILE_NAME else name for name in ids]


@pytest.mark.parametrize("kind", ["json", "csv", "parquet", "votable"])
@pytest.mark.parametrize("path", ["objects", "export"])
def test_an_empty_list_can_be_exported(http, path, kind):
    assert http.get(f"/api/{path}", params={"survey": "none", "format": kind}).status_code == 200


@pytest.mark.parametrize("sort", ["newest", "youngest", "brightest", "probability"])
def test_next_leads_through_the_whole_list(http, sort):
    whole, paged, after = http.get(f"/api/objects?limit=500&sort={sort}").json()["objects"], [], ""
    while after is not None:
        page = http.get("/api/objects", params={"limit": 9, "sort": sort, "after": after}).json()
        paged, after = paged + page["objects"], page["next"]
    assert paged == whole


def test_an_object_has_its_photometry_and_history_with_ids_as_strings(http):
    found = http.get(f"/api/objects/{LONG_ID}").json()
    assert (found["object_id"], found["history"][0]["alert_id"]) == (LONG_ID, "2")
    assert [point["mjd"] for point in found["photometry"]] == [60_001, 60_002]
    lone = http.get(f"/api/objects/{quote(HOSTILE_NAME, safe='')}").json()
    assert (lone["object_id"], lone["n_detections"]) == (HOSTILE_NAME, 1)
    assert sum(lone["probabilities"].values()) == pytest.approx(1)


def test_the_context_and_a_second_id_are_in_the_api_and_text_stays_text(http):
    found = http.get("/api/objects/twin-a").json()
    assert (found["real_bogus"], found["host_name"]) == (0.25, HOSTILE_NAME)
    assert found["neighbours"] == [{"survey": "rubin", "object_id": "twin-b", "arcsec": 2.52}]
    assert found["other_ids"] == []
    listed = http.get("/api/objects?known_kind=star&has_host=yes&format=csv").content
    assert pd.read_csv(io.BytesIO(listed)).host_name.tolist() == [f"'{HOSTILE_NAME}"]


def test_pyvo_can_search_a_cone(site):
    service = pyvo.dal.SCSService(f"{site}/api/cone")
    (record,) = service.search((50.0, -20.0), 0.01)
    assert (record.id, record.pos.ra.deg) == (LONG_ID, 50.0)


def test_an_empty_cone_has_the_columns_of_a_full_one_and_both_are_valid(site, http):
    def columns(result):
        return [(f.name, f.datatype, f.arraysize, f.ucd) for f in result.fielddescs]

    service = pyvo.dal.SCSService(f"{site}/api/cone")
    empty, full = service.search((200.0, 0.0), 0.01), service.search((10.0, -20.0), 0.01)
    assert (len(empty), len(full) > 10) == (0, True)
    assert columns(empty) == columns(full)
    refusal = votable.parse(io.BytesIO(http.get("/api/cone?RA=1").content), verify="exception")
    assert (refusal.infos[0].name, len(refusal.resources)) == ("Error", 1)


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("objects?limit=10001", "limit"),
        ("objects?min_probability=70", "min_probability"),
        ("objects?max_magnitude=nan", "max_magnitude"),
        ("objects?ra=1&dec=1&radius_arcsec=20000", "radius_arcsec"),
        ("objects?ra=1", "dec"),
        ("objects?since=last+week", "since"),
        ("objects?sort=id;drop", "sort"),
        ("objects?after=1e999_1", "after"),
        ("objects?survey=%00", "survey"),
        ("objects?classes=SNIa", "classes"),
        ("objects?probability_of=Ia'--", "probability_of"),
        ("objects?has_host=perhaps", "has_host"),
        ("objects?tns=yes", "tns"),
        ("objects?colour=red", "colour"),
        ("objects?radius_arcsec=5", "position"),
        ("objects?position=25:00:00+10:00:00", "position"),
        ("export?classes=SNIa", "classes"),
        ("tonight", "site"),
        ("tonight?site=palomar&date=0001-01-01", "date"),
        ("tonight?site=palomar&max_airmass=0", "max_airmass"),
        ("objects?" + "classes=Ia&" * 500, "4,000 characters"),
        ("objects/nobody%00", "no object"),
        (f"spectrum/{LONG_ID}?day=900", "day"),
        ("cone?RA=1&DEC=1&SR=6", "SR"),
        ("cone?RA=1&SR=1", "DEC"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_parameter_gets_a_4xx_that_names_it(http, query, name):
    response = http.get(f"/api/{query}")
    assert 400 <= response.status_code < 500
    assert name in response.text
    assert not re.search("should|pattern|Value error|Field required", response.text)


def test_the_api_describes_itself_and_says_that_just_its_writes_take_a_token(http):
    paths = http.get("/openapi.json").json()["paths"]
    routes = {(method, "security" in own[method]) for own in paths.values() for method in own}
    assert routes == {("get", False), ("post", True), ("delete", True)}
    assert "min_probability" in [p["name"] for p in paths["/api/objects"]["get"]["parameters"]]
    assert http.get("/readyz").json() == "ok"
    assert http.get("/api/overview").json()["alerts"]["answered"] > 1_000


def test_a_forecast_says_which_days_its_magnitudes_are_for(http):
    (row,) = http.get("/api/objects?classes=Ia&limit=1").json()["objects"]
    whole = http.get(f"/api/objects/{row['object_id']}").json()
    for forecast in (row["forecast"], whole["forecast"], whole["history"][-1]["forecast"]):
        assert forecast["days"] == [0, 1, 2, 3, 5, 7, 10] and len(forecast["magnitudes"]) == 7
