"""The template's flux is that of the latest detection, by whichever road the object came."""

import json

import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.objects.taking import with_alert
from broker.objects.tracking import State
from broker.tables.grouping import CurveReader
from tests.support import alerts_of, curve_of


def template_in(*tables):
    reader = CurveReader(list(tables), flux_unit="nJy")
    ((name, _),) = reader
    return reader.context_of(name).template_flux_njy


@given(st.permutations(range(3)), st.lists(st.sampled_from([None, 1e3, 2e3]), min_size=3))
def test_of_alerts_in_any_order_the_newest_gives_it_or_none_does(order, templates):
    state = State()
    for i in order:
        state = with_alert(state, alerts_of(curve_of(), template_flux_njy=templates[i])[i])
    assert state.told.template_flux_njy == templates[2]


@pytest.mark.parametrize(
    "names", [("diaObjectId", "midpointMjdTai", "psfFlux"), ("object_id", "mjd", "flux")]
)
def test_in_tables_the_latest_detection_gives_it_or_none_does(names):
    owner, time, flux = names
    columns = {owner: 7, time: [61002, 61003, 61001], "band": ["r", "i", "g"]}
    table = pd.DataFrame(columns | {flux: [900, 10, 800], f"{flux}Err": 50})
    assert template_in(table.assign(templateFlux=[2.0, 3.0, 1.0])) == 2.0
    assert template_in(table.assign(templateFlux=[None, 3.0, 1.0])) is None
    later, earlier = table[:1].assign(templateFlux=2.0), table[2:].assign(templateFlux=1.0)
    assert template_in(later, earlier) == template_in(earlier, later) == 2.0


def test_the_brokers_downloads_give_it(data):
    path = data / "streams/fink_rubin_sn2026ctw.parquet"
    (alert,) = pq.read_table(path).to_pylist()
    assert template_in(path) == pytest.approx(alert["diaSource"]["templateFlux"])

    path = data / "exports/lasair_170019695992242795.json"
    sources = json.loads(path.read_text())["diaSourcesList"]
    latest = max(sources, key=lambda source: source["midpointMjdTai"])
    assert template_in(path) == pytest.approx(latest["templateFlux"])
